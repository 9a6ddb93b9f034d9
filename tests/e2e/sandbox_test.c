#include <unistd.h>

#include "tests/support/job.h"

SCRATCH_SUITE(sandbox);

#define SIMULATE "\"$BUILD/analyzer\" simulate "
#define HELPERS "\"$SOURCE/tests/support/sandbox\""
#define AS_USER "setpriv --reuid 12345 --regid 12345 --groups 12346 "
// In a namespace of its own that allows no other, with no capabilities.
#define WITH_NO_NAMESPACES \
    "unshare --map-root-user sh -c 'echo 0 >/proc/sys/user/max_user_namespaces && " \
    "exec setpriv --bounding-set=-all \"$@\"' - "

static void skip_unless(const char *prefix, const char *need) {
    if (shell(format("%s true", prefix)).status)
        cr_skip_test("this takes %s", need);
}

// Into bin/, where any user can run them.
static void copy_programs(void) {
    output_of(
        "mkdir bin && cd \"$BUILD\" && cp -rL analyzer sandbox simgpu libtracer.so sim " HELPERS
        "/*.py \"$OLDPWD/bin\" && chmod -R a+rwX \"$OLDPWD\"");
}

static struct outcome try_to_get_out(const char *prefix, const char *options) {
    copy_programs();
    return shell(
        format("%s /usr/bin/python3 -B bin/promise.py \"$PWD/bin/analyzer\" %s", prefix, options));
}

// The sentence in docs/simulate.md.
static void assert_promise(const char *prefix) {
    struct outcome outcome = try_to_get_out(prefix, "");
    cr_assert_str_eq(outcome.out,
                     "heard:\nchanged:\nnew: data plain.pth secure.pth\nbystander: alive\nleft:\n",
                     SHOWN SHOWN, outcome.out, outcome.err);
    assert_contains(outcome.err, "refused a PUT to 127.0.0.1 port ");
    assert_contains(outcome.err, "/stream. --allow-network would let it through");
}

Test(sandbox, lets_nothing_out) {
    assert_promise("");
}

Test(sandbox, lets_nothing_out_for_an_ordinary_user) {
    skip_unless(AS_USER, "root");
    assert_promise(AS_USER);
}

Test(sandbox, lets_nothing_out_where_there_are_no_namespaces) {
    skip_unless(WITH_NO_NAMESPACES, "a user namespace");
    assert_promise(WITH_NO_NAMESPACES);
}

// These two also show that each way out would work.
Test(sandbox, opens_only_the_network_when_asked) {
    assert_contains(try_to_get_out("", "--allow-network").out,
                    "heard: DELETE POST PUT abstract tcp udp unix unix datagram\nchanged:\n");
}

Test(sandbox, opens_only_the_files_when_asked) {
    assert_contains(try_to_get_out("", "--no-sandbox").out,
                    "heard:\nchanged: home/.cache/huggingface/hub/mine.pt "
                    "home/.cache/torch/hub/old.pth work/model.pt work/notes work/script\n");
}

Test(sandbox, keeps_what_the_hubs_own_client_downloads) {
    cr_assert_str_eq(output_of("\"$(\"$SOURCE/tools/env\" transformers)\" " HELPERS
                               "/hub_client.py \"$BUILD/analyzer\""),
                     "[1048576, 2, 0]\n[1048576, 2, 0]\n");
}

#define OPERATIONS "/usr/bin/python3 " HELPERS "/file_operations.py "

static const char *contents_of_tree(void) {
    return output_of("find tree -printf '%p %y %s %T@\\n' | sort");
}

Test(sandbox, shows_files_as_they_would_be_outside) {
    for (int seed = 0; seed < 12; seed++) {
        output_of(format("rm -rf tree; mkdir tree && cd tree && " OPERATIONS "make %d", seed));
        const char *before = contents_of_tree();
        const char *inside =
            shell(format("cd tree && " SIMULATE "-- " OPERATIONS "change %d", seed)).out;
        cr_assert_str_eq(contents_of_tree(), before, "seed %d", seed);
        cr_assert_str_eq(inside, output_of(format("cd tree && " OPERATIONS "change %d", seed)),
                         "seed %d", seed);
    }
}

Test(sandbox, lets_a_user_write_where_the_group_may) {
    skip_unless(AS_USER, "root");
    copy_programs();
    output_of("mkdir team closed && chown 12347:12346 team && chmod 2775 team && chmod 755 closed");
    struct outcome outcome =
        shell(AS_USER "env HOME=/nowhere bin/analyzer simulate -- sh -c "
                      "'echo made up >team/new; cat team/new; touch closed/new'");
    cr_assert_str_eq(outcome.out, "made up\n");
    assert_contains(outcome.err, "Permission denied");
    cr_assert_neq(access("team/new", F_OK), 0);
}

Test(sandbox, moves_files_across_a_volume_below_the_working_folder) {
    skip_unless("unshare --map-root-user --mount", "a mount namespace");
    cr_assert_str_eq(
        shell(
            "mkdir data && unshare --map-root-user --mount sh -c 'mount -t tmpfs none data && "
            "echo real >data/old && \"$0\" simulate -- sh -c \"touch best data/new; mv data/old .; "
            "cat old; ls data\"; ls data' \"$BUILD/analyzer\"")
            .out,
        "real\nnew\nold\n");
}

Test(sandbox, takes_no_room_for_a_mapped_file_or_a_checkpoint_of_zeros) {
    const char *script =
        "import mmap, os\n"
        "data = open('data', 'r+b')\n"
        "assert mmap.mmap(data.fileno(), 0)[5] == ord('\\n')\n"
        "with open('checkpoint', 'wb') as file:\n"
        "    for _ in range(100): file.write(bytes(10 << 20))\n"
        "saved = os.stat('checkpoint')\n"
        "print(saved.st_size >> 20, saved.st_blocks * 512 >> 20, os.stat('data').st_ino)\n";
    write_file("job.py", script, strlen(script));
    const char *inode = output_of("yes | head -c 40M >data && stat -c %i data");
    cr_assert_str_eq(shell(SIMULATE "-- python3 job.py").out, format("1000 0 %s", inode));
}

// A process can have only one tracer.
Test(sandbox, is_not_done_without) {
    struct outcome outcome = shell(SIMULATE "--keep . -- " SIMULATE "-- touch ran");
    assert_equal(outcome.status, 2);
    assert_contains(outcome.err, "kernel.yama.ptrace_scope");
    cr_assert_neq(access("ran", F_OK), 0);
}

// The pipe ends when the last process that has it does.
Test(sandbox, leaves_no_process_and_no_folder_however_it_is_ended) {
    static const char *const SIGNALS[] = {"TERM", "HUP", "KILL"};
    for (size_t i = 0; i < COUNT_OF(SIGNALS); i++) {
        struct outcome outcome = shell(
            format("rm -f pipe; mkdir -p tmp && mkfifo pipe && { TMPDIR=$PWD/tmp " SIMULATE
                   "-- sh -c '\"$PROGRAMS/dropout\" fixed 100 >&2; mkdir -m 0 closed; setsid sleep "
                   "600 & echo >&3; wait' 3>pipe & } && { read -r started && kill -%s $! && cat; } "
                   "<pipe; wait; ls -A tmp",
                   SIGNALS[i]));
        assert_lacks(outcome.out, "vramtrace-");
        assert_equal(!!strstr(outcome.out, "the run was interrupted"), i < 2);
    }
}
