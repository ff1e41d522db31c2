/* The mail filter's token ids and tables of counts. twin_mail.py describes their layout. */
#include "kernel.h"

enum { ID = 5, COUNT = 3, ENTRY = ID + 2 * COUNT, ID_BITS = 8 * ID, COUNT_BITS = 8 * COUNT };
enum { BUCKET_BITS = 16, BUCKETS = 1 << BUCKET_BITS, GROUP = 64, MEMO_BITS = 14, TERMS = 3 };
enum { FEW_IDS = 1 << 13 }; /* Few enough that insertion sort takes milliseconds at worst. */

INLINE uint64_t read_count(const uint8_t *p)
{
    return (uint64_t)p[0] << 16 | (uint64_t)p[1] << 8 | p[2];
}

INLINE uint64_t read_id(const uint8_t *p)
{
    uint32_t high = (uint32_t)p[0] << 24 | (uint32_t)p[1] << 16 | (uint32_t)p[2] << 8 | p[3];
    return (uint64_t)high << 8 | p[4];
}

INLINE uint8_t *write_number(uint8_t *out, uint64_t number, int size)
{
    while (size--)
        *out++ = (uint8_t)(number >> 8 * size);
    return out;
}

/* Borrow bytes as items of one size. */
static Array borrow_items(Buffers *buffers, PyObject *object, Py_ssize_t size)
{
    Array items = borrow(buffers, object, 'B', 0);
    require(buffers, items.rows % size == 0);
    items.rows /= size;
    return items;
}

static Array borrow_table(Buffers *buffers, PyObject *object)
{
    Array table = borrow_items(buffers, object, ENTRY);
    const uint8_t *entry = table.data;
    bool rising = true;
    for (Py_ssize_t i = 1; i < table.rows; i++, entry += ENTRY)
        rising &= read_id(entry) < read_id(entry + ENTRY);
    require(buffers, rising);
    return table;
}

static void insertion_sort(uint64_t *ids, size_t n)
{
    for (size_t i = 1; i < n; i++) {
        uint64_t id = ids[i];
        size_t to = i;
        for (; to > 0 && ids[to - 1] > id; to--)
            ids[to] = ids[to - 1];
        ids[to] = id;
    }
}

/* Radix-sort the first n ids, using the next n as room. Returns the half that holds the result.
 * Ids are hashes, so a few of them are nearly in order once their top two bytes are. */
static uint64_t *sort_ids(uint64_t *ids, size_t n)
{
    size_t positions[ID][256] = {{0}};
    uint64_t *from = ids, *to = ids + n;
    int lowest = n <= FEW_IDS ? ID - 2 : 0;
    for (size_t i = 0; i < n; i++)
        for (int byte = lowest; byte < ID; byte++)
            positions[byte][ids[i] >> 8 * byte & 255]++;
    for (int byte = lowest; byte < ID; byte++) {
        for (size_t digit = 0, start = 0; digit < 256; digit++) {
            size_t count = positions[byte][digit];
            positions[byte][digit] = start;
            start += count;
        }
        for (size_t i = 0; i < n; i++)
            to[positions[byte][from[i] >> 8 * byte & 255]++] = from[i];
        uint64_t *sorted = to;
        to = from;
        from = sorted;
    }
    if (lowest)
        insertion_sort(from, n);
    return from;
}

PyObject *distinct_ids(PyObject *module, PyObject *hashes_object)
{
    PyObject *result = NULL;
    Buffers buffers = {0};
    Array hashes = borrow_items(&buffers, hashes_object, sizeof(uint64_t));
    size_t n = (size_t)hashes.rows;
    uint64_t *ids = malloc((2 * n + 1) * sizeof *ids);
    if (!buffers.failed && ids) {
        for (size_t i = 0; i < n; i++) {
            memcpy(ids + i, (char *)hashes.data + i * sizeof *ids, sizeof *ids);
            ids[i] >>= 64 - ID_BITS;
        }
        const uint64_t *sorted = sort_ids(ids, n);
        uint8_t *start = (uint8_t *)(sorted == ids ? ids + n : ids), *out = start;
        for (size_t i = 0; i < n; i++) {
            write_number(out, sorted[i], ID);
            out += i == 0 || sorted[i] != sorted[i - 1] ? ID : 0;
        }
        result = PyBytes_FromStringAndSize((char *)start, out - start);
    }
    free(ids);
    return finish_call(&buffers, ids ? OK : NO_MEMORY, result);
}

/* Returns the end of the new table, or NULL if a count leaves its range. */
static uint8_t *merge(Array table, const uint64_t *ids, size_t n, int spam, int ham, uint8_t *out)
{
    const uint8_t *entry = table.data, *end = entry + table.rows * ENTRY;
    for (size_t i = 0; i < n || entry < end;) {
        uint64_t held = entry < end ? read_id(entry) : UINT64_MAX;
        uint64_t id = i < n && ids[i] < held ? ids[i] : held, in_spam = 0, in_ham = 0;
        if (id == held) {
            in_spam = read_count(entry + ID);
            in_ham = read_count(entry + ID + COUNT);
            entry += ENTRY;
        }
        for (; i < n && ids[i] == id; i++) {
            in_spam += (uint64_t)spam;
            in_ham += (uint64_t)ham;
        }
        if ((in_spam | in_ham) >> COUNT_BITS)
            return NULL;
        if (in_spam | in_ham)
            out =
                write_number(write_number(out, id, ID), in_spam << COUNT_BITS | in_ham, 2 * COUNT);
    }
    return out;
}

/* A message's ids are in order, so the processor seldom guesses the branch wrong. */
static uint64_t *pick_ids(Span bag, int first, int last, uint64_t *out)
{
    for (const uint8_t *id = bag.data; id < bag.data + bag.size; id += ID) {
        int bucket = id[0] << 8 | id[1];
        if (first <= bucket && bucket <= last)
            *out++ = read_id(id);
    }
    return out;
}

PyObject *count_ids(PyObject *module, PyObject *args)
{
    PyObject *table_object, *bags_object, *result = NULL;
    int spam, ham, first = 0, last = BUCKETS - 1;
    if (!PyArg_ParseTuple(args, "OO!ii|ii", &table_object, &PyList_Type, &bags_object, &spam, &ham,
                          &first, &last))
        return NULL;
    Buffers buffers = {0};
    Strings bags;
    Array table = borrow_table(&buffers, table_object);
    strings_open(&buffers, bags_object, &bags);
    size_t most = 0, n = 0;
    for (Py_ssize_t i = 0; !buffers.failed && i < bags.n; i++) {
        Span bag = string_at(&bags, i);
        most += require(&buffers, bag.data && bag.size % ID == 0) ? bag.size / ID : 0;
    }
    /* Not zeroed, so that room for the ids of other buckets is never touched. */
    uint64_t *ids = malloc((2 * most + 1) * sizeof *ids);
    for (Py_ssize_t i = 0; ids && !buffers.failed && i < bags.n; i++)
        n = (size_t)(pick_ids(string_at(&bags, i), first, last, ids + n) - ids);
    strings_close(&bags);
    uint8_t *start = malloc(((size_t)table.rows + n + 1) * ENTRY);
    Status status = ids && start ? OK : NO_MEMORY;
    if (!buffers.failed && status == OK) {
        uint8_t *end = merge(table, sort_ids(ids, n), n, spam, ham, start);
        if (end)
            result = PyBytes_FromStringAndSize((char *)start, end - start);
        else
            status = OUT_OF_RANGE;
    }
    free(ids);
    free(start);
    return finish_call(&buffers, status, result);
}

PyObject *index_table(PyObject *module, PyObject *table_object)
{
    Buffers buffers = {0};
    Array table = borrow_table(&buffers, table_object);
    PyObject *result =
        buffers.failed ? NULL : PyBytes_FromStringAndSize(NULL, (BUCKETS + 1) * sizeof(int64_t));
    if (result) {
        char *starts = PyBytes_AsString(result);
        const uint8_t *entries = table.data;
        for (int64_t bucket = 0, index = 0; bucket <= BUCKETS; bucket++) {
            while (index < table.rows &&
                   (entries[index * ENTRY] << 8 | entries[index * ENTRY + 1]) < bucket)
                index++;
            memcpy(starts + bucket * sizeof index, &index, sizeof index);
        }
    }
    return finish_call(&buffers, OK, result);
}

/* An answer from Python. A few thousand pairs of counts cover nearly every token. */
typedef struct {
    uint64_t key; /* the counts plus one, or 0 while empty */
    double terms[TERMS];
} Memo;

typedef struct {
    Array table;
    const int64_t *index;
    PyObject *evidence;
    Memo *memos;
} Lookup;

static const double *terms_of(Lookup *lookup, uint64_t counts)
{
    Memo *memo = &lookup->memos[counts * UINT64_C(0x9E3779B97F4A7C15) >> (64 - MEMO_BITS)];
    if (memo->key == counts + 1)
        return memo->terms;
    PyObject *key = PyLong_FromUnsignedLongLong(counts);
    PyObject *terms = key ? PyObject_GetItem(lookup->evidence, key) : NULL;
    bool read = terms && PyTuple_GetItem(terms, TERMS - 1);
    for (int i = 0; read && i < TERMS; i++)
        memo->terms[i] = PyFloat_AsDouble(PyTuple_GetItem(terms, i));
    memo->key = counts + 1;
    Py_XDECREF(key);
    Py_XDECREF(terms);
    return read && !PyErr_Occurred() ? memo->terms : NULL;
}

/* Up to GROUP ids. Their binary searches advance in step and without branches, so that the
 * cache misses overlap. */
static Status add_group(Lookup *lookup, const uint8_t *packed, size_t n, double *sums)
{
    const uint8_t *entries[GROUP];
    uint64_t ids[GROUP], sizes[GROUP], most = 0;
    size_t searches = 0;
    for (size_t i = 0; i < n; i++) {
        uint64_t id = read_id(packed + i * ID);
        const int64_t *bounds = lookup->index + (id >> (ID_BITS - BUCKET_BITS));
        if (bounds[0] < 0 || bounds[1] < bounds[0] || bounds[1] > lookup->table.rows)
            return OUT_OF_RANGE;
        ids[searches] = id;
        entries[searches] = (const uint8_t *)lookup->table.data + bounds[0] * ENTRY;
        sizes[searches] = (uint64_t)(bounds[1] - bounds[0]);
        for (uint64_t quarter = 0; quarter <= 4; quarter++)
            PREFETCH(entries[searches] + sizes[searches] * ENTRY * quarter / 4);
        most = sizes[searches] > most ? sizes[searches] : most;
        searches += bounds[1] > bounds[0];
    }
    for (; most > 1; most -= most / 2)
        for (size_t i = 0; i < searches; i++) {
            uint64_t step = sizes[i] / 2 * ENTRY;
            entries[i] += step & -(uint64_t)(read_id(entries[i] + step) <= ids[i]);
            sizes[i] -= sizes[i] / 2;
        }
    size_t found = 0;
    for (size_t i = 0; i < searches; i++) {
        entries[found] = entries[i];
        found += read_id(entries[i]) == ids[i];
    }
    for (size_t i = 0; i < found; i++) {
        const uint8_t *counts = entries[i] + ID;
        const double *terms =
            terms_of(lookup, read_count(counts) << COUNT_BITS | read_count(counts + COUNT));
        if (!terms)
            return PYTHON_ERROR;
        for (int term = 0; term < TERMS; term++)
            sums[term] += terms[term];
    }
    return OK;
}

static Status append_sums(Lookup *lookup, Span ids, PyObject *list)
{
    double sums[TERMS] = {0};
    Status status = OK;
    for (size_t first = 0, n = ids.size / ID; first < n && status == OK; first += GROUP)
        status =
            add_group(lookup, ids.data + first * ID, n - first < GROUP ? n - first : GROUP, sums);
    PyObject *triple = status == OK ? Py_BuildValue("ddd", sums[0], sums[1], sums[2]) : NULL;
    if (status == OK && (!triple || PyList_Append(list, triple) < 0))
        status = PYTHON_ERROR;
    Py_XDECREF(triple);
    return status;
}

PyObject *sum_evidence(PyObject *module, PyObject *args)
{
    PyObject *table_object, *index_object, *bags_object, *evidence;
    if (!PyArg_ParseTuple(args, "OOO!O", &table_object, &index_object, &PyList_Type, &bags_object,
                          &evidence))
        return NULL;
    Buffers buffers = {0};
    Strings bags;
    Array table = borrow_items(&buffers, table_object, ENTRY);
    Array index = borrow(&buffers, index_object, 'q', 0);
    strings_open(&buffers, bags_object, &bags);
    Lookup lookup = {table, index.data, evidence, allocate_zeroed(1 << MEMO_BITS, sizeof(Memo))};
    PyObject *list = require(&buffers, index.rows == BUCKETS + 1) ? PyList_New(0) : NULL;
    Status status = !list ? PYTHON_ERROR : lookup.memos ? OK : NO_MEMORY;
    for (Py_ssize_t i = 0; i < bags.n && status == OK; i++) {
        Span ids = string_at(&bags, i);
        status =
            require(&buffers, ids.size % ID == 0) ? append_sums(&lookup, ids, list) : PYTHON_ERROR;
    }
    free(lookup.memos);
    strings_close(&bags);
    return finish_call(&buffers, status, list);
}
