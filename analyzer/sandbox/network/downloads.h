// Keeps the job's real downloads. The proxy notes what servers sent; when the job has ended, the
// files that hold just that are moved into the download folders. None replaces a file that is
// there.
#pragma once

#include "analyzer/sandbox/network/http.h"

// For any thread.
void downloads_note_response(const struct head *response);
struct body_reader downloads_begin_body(void);
void downloads_free_body(const struct body_reader *reader);

void downloads_land(void);
