/* Declarations shared by the kernel's files. twin.py documents the functions that Python calls. */
#ifndef TALLYBAYES_KERNEL_H
#define TALLYBAYES_KERNEL_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <assert.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#if defined(__GNUC__)
#define INLINE static inline __attribute__((always_inline))
#define PREFETCH(address) __builtin_prefetch(address)
#define UNROLLED _Pragma("GCC unroll 4")
#define NOT_UNROLLED _Pragma("GCC unroll 1") /* A short loop then becomes one vector operation. */
#else
#define INLINE static inline
#define PREFETCH(address) ((void)0)
#define UNROLLED
#define NOT_UNROLLED
#endif

/* Compile a loop twice, and let the loader pick the AVX2 version where the processor has it. */
#if defined(__GNUC__) && !defined(__clang__) && defined(__x86_64__) && defined(__GLIBC__) && \
    !defined(TALLYBAYES_PORTABLE)
#define VECTORISED __attribute__((target_clones("avx2", "default")))
#else
#define VECTORISED
#endif

/* Run a loop with the number of classes as a constant where it is small, so that it unrolls. */
#define BY_CLASSES(n_classes, loop, ...)   \
    switch (n_classes) {                   \
    case 2: loop(2, __VA_ARGS__); break;   \
    case 3: loop(3, __VA_ARGS__); break;   \
    case 4: loop(4, __VA_ARGS__); break;   \
    case 5: loop(5, __VA_ARGS__); break;   \
    case 6: loop(6, __VA_ARGS__); break;   \
    case 7: loop(7, __VA_ARGS__); break;   \
    case 8: loop(8, __VA_ARGS__); break;   \
    default: loop(n_classes, __VA_ARGS__); \
    }

enum { MISSING = -1, UNSEEN = -2 };

/* How a loop that ran without the GIL ended. */
typedef enum { OK, NO_MEMORY, OUT_OF_RANGE, TOO_LONG, PYTHON_ERROR } Status;
PyObject *fail(Status status);

/* buffers.c ------------------------------------------------------------------------------ */

/* A block of memory that grows. PADDING readable bytes always follow the room asked for. */
enum { PADDING = 64 };
typedef struct {
    uint8_t *data;
    size_t size, capacity;
} Block;

void *allocate_zeroed(size_t count, size_t size);
bool block_grow(Block *block, size_t size);
INLINE bool block_reserve(Block *block, size_t extra)
{
    return block->size + extra + PADDING <= block->capacity ||
           block_grow(block, block->size + extra);
}
bool block_append(Block *block, const void *data, size_t size);
PyObject *blocks_to_tuple(Status status, Block *blocks, int n);
extern PyType_Spec memory_spec;
extern PyObject *memory_type;

enum { MOST_BUFFERS = 12 };

/* The Python buffers that one call has borrowed. After a failure, further borrowing is a no-op. */
typedef struct {
    Py_buffer views[MOST_BUFFERS];
    int n;
    bool failed;
} Buffers;

typedef struct {
    void *data;
    Py_ssize_t rows, columns, stride; /* stride is in items */
} Array;

enum { WRITABLE = 1, OPTIONAL = 2, STRIDED = 4, MATRIX = 8 };
Array borrow(Buffers *buffers, PyObject *object, char type, int flags);
bool require(Buffers *buffers, bool condition);
void release_buffers(Buffers *buffers);
PyObject *finish_call(Buffers *buffers, Status status, PyObject *result);

typedef struct {
    const uint8_t *data; /* NULL for a missing string */
    size_t size;
} Span;

/* A column of strings: Python objects, or Arrow's offsets, bytes and validity bits. */
typedef struct {
    Py_ssize_t n;
    Span *spans;
    PyObject *owners;
    const int32_t *offsets32;
    const int64_t *offsets64;
    const uint8_t *data, *end, *valid;
    Py_ssize_t first_bit;
} Strings;

void strings_open(Buffers *buffers, PyObject *object, Strings *strings);
void strings_close(Strings *strings);

INLINE bool is_present(const Strings *strings, Py_ssize_t i)
{
    size_t bit = (size_t)(strings->first_bit + i);
    if (strings->spans)
        return strings->spans[i].data != NULL;
    return !strings->valid || (strings->valid[bit >> 3] >> (bit & 7) & 1);
}

/* Arrow may hold any bytes for a missing string. */
INLINE Span bytes_at(const Strings *strings, Py_ssize_t i)
{
    if (strings->spans)
        return strings->spans[i];
    int64_t start = strings->offsets64 ? strings->offsets64[i] : strings->offsets32[i];
    int64_t stop = strings->offsets64 ? strings->offsets64[i + 1] : strings->offsets32[i + 1];
    return (Span){strings->data + start, (size_t)(stop - start)};
}

INLINE Span string_at(const Strings *strings, Py_ssize_t i)
{
    return is_present(strings, i) ? bytes_at(strings, i) : (Span){NULL, 0};
}

/* Documents as word numbers: document d is ids[starts[d]:starts[d + 1]], each with an amount. */
typedef struct {
    const int32_t *ids;
    const int64_t *starts;
    const double *amounts; /* NULL when all are one */
    Py_ssize_t n;
} Bags;

typedef struct {
    const int32_t *classes;
    const double *weights; /* NULL when all are one */
} Labels;

Labels borrow_labels(Buffers *buffers, PyObject *classes_object, PyObject *weights_object,
                     Py_ssize_t n_rows, Py_ssize_t n_classes);
Bags borrow_bags(Buffers *buffers, PyObject *triple, Py_ssize_t n_ids);
bool ascending(const int32_t *offsets32, const int64_t *offsets64, Py_ssize_t n, int64_t limit);
bool all_in_range(const int32_t *ids, Py_ssize_t n, int64_t low, int64_t limit);

/* vocabulary.c --------------------------------------------------------------------------- */

/* Keys of up to 11 bytes live in the slot, so that most look-ups touch one cache line. */
typedef struct {
    uint64_t head;   /* the first 8 bytes, or a hash of a longer key */
    uint32_t tail;   /* 3 more bytes and the length + 1, or UINT32_MAX */
    uint32_t number; /* id + 1, or 0 in an empty slot */
} Slot;

typedef struct {
    PyObject_HEAD
    Slot *slots;
    int bits;
    int32_t n;
    Block bytes, offsets;
    int users; /* readers without the GIL, or -1 for a writer */
} Vocabulary;

extern PyType_Spec vocabulary_spec;
extern PyObject *vocabulary_type;
extern uint64_t hash_seed;
bool vocabulary_enter(Vocabulary *self, bool add);
void vocabulary_leave(Vocabulary *self);
int32_t vocabulary_find(const Vocabulary *self, Span key);
Status vocabulary_number(Vocabulary *self, const uint8_t *text, const uint32_t *edges, size_t n,
                         bool add, Block *ids);

/* hashing.c ------------------------------------------------------------------------------ */

uint64_t stable_hash(Span key); /* The same in every process. */
PyObject *hash_strings(PyObject *, PyObject *);

/* alphabet.c, words.c, families.c -------------------------------------------------------- */

void list_set_bits(void); /* Call it once, before any text is split. */
PyObject *hash_tokens(PyObject *, PyObject *);
PyObject *set_alphabet(PyObject *, PyObject *);
PyObject *encode(PyObject *, PyObject *);
PyObject *encode_families(PyObject *, PyObject *);

/* mail.c and mail_text.c ----------------------------------------------------------------- */

PyObject *distinct_ids(PyObject *, PyObject *);
PyObject *count_ids(PyObject *, PyObject *);
PyObject *index_table(PyObject *, PyObject *);
PyObject *sum_evidence(PyObject *, PyObject *);
PyObject *split_fields(PyObject *, PyObject *);
PyObject *join_fields(PyObject *, PyObject *);
PyObject *strip_tags(PyObject *, PyObject *);

/* left_out.c ---------------------------------------------------------------------------- */

PyObject *group_rows(PyObject *, PyObject *);
PyObject *left_out_lifts(PyObject *, PyObject *);
PyObject *pair_logs(PyObject *, PyObject *);
PyObject *pair_margins(PyObject *, PyObject *);
PyObject *gather_margins(PyObject *, PyObject *);

/* sharing.c ------------------------------------------------------------------------------ */

#define NARROWEST 1e-9
#define NEGLIGIBLE_SQUARE 80 /* Bins whose distance squared is more than this share nothing. */
void sum_shares(const double *positions, Py_ssize_t n, double *masses, double *scratch);
size_t sum_shares_scratch(size_t n); /* How many doubles of scratch it needs. */
PyObject *fill_sharing(PyObject *, PyObject *);

/* soft_bins.c ---------------------------------------------------------------------------- */

typedef struct {
    /* Given: the column's grid, and how to bin it while `total` is at most `most_rows`. */
    const int64_t *cells;
    double *cell_counts;
    Py_ssize_t n_cells, n_classes, most_bins;
    int shift;
    double total, most_rows, smoothing; /* smoothing is negative for the default */
    int probit;
    double gaussian;  /* the share of the term that comes from normal curves */
    bool sums_totals; /* whether the caller needs `totals` */
    /* Drawn when needed. n_bins is 0 until then, and again after a count. */
    Py_ssize_t n_bins;
    Py_ssize_t *first_cells;
    double *positions, *scratch, *counts;
    double *totals; /* each class's counts after sharing */
    double *rows;   /* and before it */
    double *normal_scores, *means, variance; /* only with `gaussian` */
    double *terms;  /* the caller's, for each bin that it has marked as `scored` */
    bool *scored;
} SoftBins;

SoftBins *soft_bins_new(SoftBins given); /* One allocation, or NULL. */
Py_ssize_t soft_bin_of(SoftBins *self, double x);
void share_into(const SoftBins *self, Py_ssize_t bin, double *shared);
void blend_normal_curves(const SoftBins *self, Py_ssize_t bin, double weight, double *terms);
bool count_in_grid(SoftBins *self, double x, Py_ssize_t c); /* False if the grid must change. */
bool counts_are_whole(Array counts, double *total);

/* pair_cells.c --------------------------------------------------------------------------- */

typedef struct {
    Py_ssize_t n;     /* Given: its indices, of which the first is for a missing value. */
    double smoothing; /* Given, and 0 for categories. */
    double *rows;     /* at each index, in all classes */
    double *counts;   /* at each index and in each class, less any rows that are skipped */
    double *positions, *shares;
    bool placed; /* whether the positions are those of the present rows */
} PairSide;

typedef struct {
    double *counts; /* Given, as are the next three: shaped (first side, second side, classes). */
    Py_ssize_t n_classes;
    double alpha;
    bool skips_missing;
    PairSide sides[2];
    double *totals;
} PairCells;

PairCells *pair_cells_new(PairCells given); /* One allocation, or NULL. */
void pair_add_to_margins(PairCells *self, const Py_ssize_t at[2], Py_ssize_t c, double amount);
void pair_score(PairCells *self, const Py_ssize_t at[2], double weight, double *scores);

/* counting.c, bags.c, scoring.c, row.c --------------------------------------------------- */

PyObject *renumber(PyObject *, PyObject *);
PyObject *count_values(PyObject *, PyObject *);
PyObject *count_cells(PyObject *, PyObject *);
PyObject *count_moments(PyObject *, PyObject *);
PyObject *weigh_words(PyObject *, PyObject *);
PyObject *count_words(PyObject *, PyObject *);
PyObject *count_texts(PyObject *, PyObject *);
PyObject *add_sparse(PyObject *, PyObject *);
PyObject *find_entries(PyObject *, PyObject *);
PyObject *add_words(PyObject *, PyObject *);
PyObject *add_rows(PyObject *, PyObject *);
PyObject *find_bins(PyObject *, PyObject *);
PyObject *add_gaussian(PyObject *, PyObject *);
PyObject *softmax(PyObject *, PyObject *);
void softmax_rows(double *scores, Py_ssize_t n_rows, Py_ssize_t n_classes);
extern PyType_Spec row_plan_spec;

/* Copy `n` numbers of a column, and start fetching those that follow. */
INLINE void read_group(Array values, Py_ssize_t first, Py_ssize_t n, double *restrict out)
{
    const double *xs = (const double *)values.data + first * values.stride;
    if (values.stride != 1) {
        for (Py_ssize_t i = 0; i < n; i++)
            out[i] = xs[i * values.stride];
        return;
    }
    for (Py_ssize_t i = 0; i < n; i++)
        out[i] = xs[i];
    for (Py_ssize_t i = n; i < 2 * n && first + i < values.rows; i += 8)
        PREFETCH(xs + i);
}

/* An integer that sorts as the float does, cut to the grid's precision. */
INLINE int64_t cell_of(double x, int shift)
{
    int64_t bits;
    x += 0.0; /* -0.0 becomes 0.0 */
    memcpy(&bits, &x, sizeof bits);
    int64_t sign = -(int64_t)(bits < 0); /* Applied last, since AVX2 only shifts in zeros. */
    return (int64_t)((uint64_t)(bits & INT64_MAX) >> shift) ^ sign;
}

/* 2^k, from k + ROUNDER: such a sum holds the nearest whole number in its lowest bits. */
#define ROUNDER 0x1.8p52
INLINE double power_of_two(double shifted)
{
    uint64_t bits;
    memcpy(&bits, &shifted, sizeof bits);
    bits = (bits + 1023) << 52;
    memcpy(&shifted, &bits, sizeof bits);
    return shifted;
}

/* e^x for x from -750 to 0, as 2^k · e^r with |r| at most ln(2)/2. It has no branch, so a loop of
 * these runs on vectors, which the C library's exp does not. */
INLINE double exp_negative(double x)
{
    double k = (x * 0x1.71547652b82fep0 + ROUNDER) - ROUNDER;       /* x / ln 2 */
    double r = x - k * 0x1.62e42feep-1 - k * 0x1.a39ef35793c76p-33; /* ln 2, in two parts */
    /* The Taylor series by Estrin's scheme, whose parts need not wait for each other. */
    double r2 = r * r, r4 = r2 * r2;
    double low = (1. / 2 + r * (1. / 6)) + r2 * (1. / 24 + r * (1. / 120));
    double middle = (1. / 720 + r * (1. / 5040)) + r2 * (1. / 40320 + r * (1. / 362880));
    double high =
        (1. / 3628800 + r * (1. / 39916800)) + r2 * (1. / 479001600 + r * (1. / 6227020800));
    double sum = 1 + (r + r2 * (low + r4 * (middle + r4 * high)));
    return sum * power_of_two(k + 100 + ROUNDER) * 0x1p-100; /* 2^k alone may be subnormal. */
}

/* How many of the sorted edges are at most x. */
INLINE Py_ssize_t bin_of(double x, const double *edges, Py_ssize_t n)
{
    Py_ssize_t low = 0;
    for (; n > 1; n -= n / 2)
        low += edges[low + n / 2] <= x ? n / 2 : 0;
    return low + (n && edges[low] <= x);
}

/* curves holds each class's mean, then 1 / (deviation * sqrt 2), then the log density at its mean.
 */
INLINE void gaussian_row(double *restrict scores, double x, const double *restrict curves,
                         Py_ssize_t n_classes, double low, double high)
{
    x = x < low ? low : x;
    x = x > high ? high : x;
    for (Py_ssize_t c = 0; c < n_classes; c++) {
        double z = (x - curves[c]) * curves[n_classes + c];
        scores[c] += curves[2 * n_classes + c] - z * z;
    }
}

#endif
