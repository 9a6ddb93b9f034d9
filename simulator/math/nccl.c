// NCCL for a rank that has no peers: a communicator takes its buffers, and a collective is a
// launch.
#include <pthread.h>
#include <stdio.h>

#include "simulator/math/library.h"

enum {
    STATUS_CUDA_ERROR = 1,
    SPLIT_NO_COLOR = -1,
    PEERS_IN_A_NODE = 7
};

struct unique_id {
    char bytes[128];
};

struct communicator {
    int ranks;
    int rank;
    CUdeviceptr buffers;
    int peer_count;
    struct peer {
        int rank;
        CUdeviceptr buffers;
    } peers[PEERS_IN_A_NODE];
};

int ncclGetUniqueId(struct unique_id *id) {
    *id = (struct unique_id){0};
    return STATUS_SUCCESS;
}

int ncclCommInitRank(struct communicator **out, int ranks, struct unique_id id, int rank) {
    *out = sim_handle_create(sizeof **out);
    **out = (struct communicator){.ranks = ranks, .rank = rank};
    return sim_ensure_context() ? STATUS_CUDA_ERROR : STATUS_SUCCESS;
}
extern typeof(ncclCommInitRank) ncclCommInitRankConfig __attribute__((alias("ncclCommInitRank")));

int ncclCommInitRankScalable(struct communicator **out, int ranks, int rank) {
    return ncclCommInitRank(out, ranks, (struct unique_id){0}, rank);
}

int ncclCommInitAll(struct communicator **out, int devices) {
    int status = STATUS_SUCCESS;
    for (int i = 0; i < devices; i++)
        status = status ?: ncclCommInitRankScalable(&out[i], devices, i);
    return status;
}

// Only the other ranks' calls would say how many share the colour.
int ncclCommSplit(struct communicator *whole, int colour, int key, struct communicator **out) {
    *out = NULL;
    return colour == SPLIT_NO_COLOR ? STATUS_SUCCESS
                                    : ncclCommInitRankScalable(out, whole->ranks, key);
}

int ncclCommShrink(struct communicator *whole, int *excluded, int count,
                   struct communicator **out) {
    int rank = whole->rank;
    for (int i = 0; i < count; i++)
        rank -= excluded[i] < whole->rank;
    return ncclCommInitRankScalable(out, whole->ranks - count, rank);
}

int ncclCommGrow(struct communicator *part, int ranks, void *id, int rank,
                 struct communicator **out) {
    return ncclCommInitRankScalable(out, ranks, part ? part->rank : rank);
}

int ncclCommDestroy(struct communicator *communicator) {
    if (communicator && communicator->buffers)
        cuMemFree(communicator->buffers);
    for (int i = 0; communicator && i < communicator->peer_count; i++)
        cuMemFree(communicator->peers[i].buffers);
    sim_handle_destroy(communicator);
    return STATUS_SUCCESS;
}
extern typeof(ncclCommDestroy) ncclCommAbort __attribute__((alias("ncclCommDestroy")));

#define QUERY(name, value) \
    int name(const struct communicator *communicator, int *out) { \
        *out = (value); \
        return STATUS_SUCCESS; \
    }

QUERY(ncclCommCount, communicator->ranks)
QUERY(ncclCommUserRank, communicator->rank)
QUERY(ncclCommGetAsyncError, STATUS_SUCCESS)
INERT(ncclCommFinalize)
INERT(ncclGroupStart)
INERT(ncclGroupEnd)
INERT(ncclCommRegister)
INERT(ncclCommDeregister)
INERT(ncclRedOpDestroy)

int ncclRedOpCreatePreMulSum(int *operation) {
    *operation = 0;
    return STATUS_SUCCESS;
}

int ncclMemAlloc(CUdeviceptr *address, size_t bytes) {
    return sim_ensure_context() || cuMemAlloc(address, bytes) ? STATUS_CUDA_ERROR : STATUS_SUCCESS;
}

int ncclMemFree(CUdeviceptr address) {
    return cuMemFree(address) ? STATUS_CUDA_ERROR : STATUS_SUCCESS;
}

struct proxy_request {
    CUcontext context;
    CUdeviceptr *buffers;
    uint64_t bytes;
    CUresult result;
};

static void *serve_request(void *argument) {
    struct proxy_request *request = argument;
    request->result =
        cuCtxSetCurrent(request->context) ?: cuMemAlloc(request->buffers, request->bytes);
    return NULL;
}

// NCCL has its proxy thread allocate them, so the caller is not on that stack.
static CUresult take_buffers(CUdeviceptr *buffers, uint64_t bytes) {
    char text[32];
    snprintf(text, sizeof text, "%llu %p", (unsigned long long)bytes, (void *)buffers);
    sim_note("nccl", text);
    struct proxy_request request = {.buffers = buffers, .bytes = bytes};
    request.result = sim_ensure_context() ?: cuCtxGetCurrent(&request.context);
    pthread_t proxy;
    if (request.result || !bytes)
        return request.result;
    if (pthread_create(&proxy, NULL, serve_request, &request))
        return CUDA_ERROR_OPERATING_SYSTEM;
    pthread_join(proxy, NULL);
    return request.result;
}

static bool load_library(void) {
    static CUdeviceptr kernels;
    uint64_t bytes = sim_settings()->card.nccl_library_bytes;
    return kernels || !bytes || !take_buffers(&kernels, bytes);
}

// Ranks are connected when they are first used.
static int collective(struct communicator *communicator, CUstream stream, const void *sent,
                      const void *received) {
    bool is_connected =
        communicator->buffers || communicator->ranks == 1 ||
        (load_library() &&
         !take_buffers(&communicator->buffers, sim_settings()->card.nccl_communicator_bytes));
    return is_connected && !LAUNCH("ncclDevKernel_Generic", stream, sent, received)
               ? STATUS_SUCCESS
               : STATUS_CUDA_ERROR;
}

static bool connect_peer(struct communicator *communicator, int rank) {
    for (int i = 0; i < communicator->peer_count; i++)
        if (communicator->peers[i].rank == rank)
            return true;
    if (rank == communicator->rank || communicator->peer_count == PEERS_IN_A_NODE)
        return true;
    struct peer *peer = &communicator->peers[communicator->peer_count++];
    peer->rank = rank;
    return !take_buffers(&peer->buffers, sim_settings()->card.nccl_peer_bytes);
}

int ncclSend(void *data, size_t count, int type, int peer, struct communicator *communicator,
             CUstream stream) {
    return connect_peer(communicator, peer) && !LAUNCH("ncclDevKernel_SendRecv", stream, data)
               ? STATUS_SUCCESS
               : STATUS_CUDA_ERROR;
}
extern typeof(ncclSend) ncclRecv __attribute__((alias("ncclSend")));

int ncclBcast(void *data, size_t count, int type, int root, struct communicator *communicator,
              CUstream stream) {
    return collective(communicator, stream, data, data);
}

// Each has a twin that takes a configuration as well.
#define COLLECTIVE(name, is_connected, ...) \
    int name(void *sent, void *received, size_t count, __VA_ARGS__, \
             struct communicator *communicator, CUstream stream) { \
        return (is_connected) ? collective(communicator, stream, sent, received) \
                              : STATUS_CUDA_ERROR; \
    } \
    extern typeof(name) name##Config __attribute__((alias(#name)));

static bool connect_all(struct communicator *communicator) {
    bool is_connected = true;
    for (int rank = 0; rank < communicator->ranks && is_connected; rank++)
        is_connected = connect_peer(communicator, rank);
    return is_connected;
}

COLLECTIVE(ncclAllGather, true, int type)
COLLECTIVE(ncclAllReduce, true, int type, int operation)
COLLECTIVE(ncclAlltoAll, connect_all(communicator), int type)
COLLECTIVE(ncclBroadcast, true, int type, int root)
COLLECTIVE(ncclGather, true, int type, int root)
COLLECTIVE(ncclScatter, true, int type, int root)
COLLECTIVE(ncclReduce, true, int type, int operation, int root)
COLLECTIVE(ncclReduceScatter, true, int type, int operation)
