/* The kernel hooks of seb_reasoning. Link with libseb_reasoning_ffi.
 *
 * Strings end in NUL. Any thread may use a store, and several may at once.
 * A null pointer is refused as SEB_INVALID_ARGUMENT, except where noted.
 * An output must not overlap an input. */

#ifndef SEB_REASONING_H
#define SEB_REASONING_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The bytes of a trace id or a public key: 64 hex digits and a NUL. */
#define SEB_HEX_SIZE 65

typedef enum seb_status {
    SEB_OK = 0,
    SEB_INVALID_ARGUMENT = 1, /* null, malformed or too large */
    SEB_NOT_FOUND = 2,        /* no sealed trace has that id */
    SEB_LOCKED = 3,           /* another writer has the data directory */
    SEB_STORAGE_FAILED = 4,   /* the directory, its key or a record cannot be read or written */
    SEB_OVERLOADED = 5,       /* the disk is not keeping up; try again */
    SEB_INTERNAL = 6          /* a fault in this library */
} seb_status;

typedef struct seb_store seb_store;

/* Opens a data directory, and makes it if it is missing. On failure *store is NULL. */
seb_status seb_open(const char *data_dir, seb_store **store);

/* Frees the store, whatever it returns. No other call may be using it. NULL is ignored. */
seb_status seb_close(seb_store *store);

/* Each hook records a sealed trace, and writes its id once it is on disk. A failed check is
 * recorded in the trace, and is SEB_OK. A hash is any bytes, and may be NULL if its length is 0. */
seb_status seb_on_kernel_append(const seb_store *store, uint64_t offset, const uint8_t *event_hash,
                                size_t hash_length, char trace_id[SEB_HEX_SIZE]);
seb_status seb_on_kernel_commit(const seb_store *store, uint64_t offset, const uint8_t *tip_hash,
                                size_t hash_length, char trace_id[SEB_HEX_SIZE]);
seb_status seb_on_kernel_rotate(const seb_store *store, uint64_t segment_id, const uint8_t *prev_hash,
                                size_t hash_length, char trace_id[SEB_HEX_SIZE]);

/* The key that others must trust to import this store's traces. */
seb_status seb_public_key(const seb_store *store, char public_key[SEB_HEX_SIZE]);

/* A sealed trace as one line of JSON, with no newline, for seb_free_bundle to free.
 * On failure *bundle is NULL. */
seb_status seb_export_bundle(const seb_store *store, const char *trace_id, char **bundle);

/* NULL is ignored. */
void seb_free_bundle(char *bundle);

/* Why this thread's latest failed call failed, or "". It is valid until the thread's next failure. */
const char *seb_last_error(void);

#ifdef __cplusplus
}
#endif

#endif
