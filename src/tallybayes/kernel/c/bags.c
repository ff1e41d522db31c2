/* Bags of words, and the sparse word-by-class tables that they are counted into.
 * A table is a bag for each word, whose ids are classes in rising order. */
#include "kernel.h"

enum { STARTS, IDS, AMOUNTS };
enum { AHEAD = 8 };

static bool allocate_bags(Block *out, size_t n_bags, size_t n_items)
{
    out[STARTS].size = (n_bags + 1) * sizeof(int64_t);
    out[STARTS].data = allocate_zeroed(n_bags + 1, sizeof(int64_t));
    return out[STARTS].data && block_reserve(&out[IDS], n_items * sizeof(int32_t)) &&
           block_reserve(&out[AMOUNTS], n_items * sizeof(double));
}

static Status finish_bags(Block *out, int64_t n_items)
{
    out[IDS].size = (size_t)n_items * sizeof(int32_t);
    out[AMOUNTS].size = (size_t)n_items * sizeof(double);
    return OK;
}

/* Add a bag into `sums`, listing each word as it leaves zero. Returns the list's size.
 * The list needs one spare item. */
INLINE int64_t accumulate(Bags bags, Py_ssize_t bag, double weight, double *sums, int32_t *list,
                          int64_t n)
{
    for (int64_t i = bags.starts[bag]; i < bags.starts[bag + 1]; i++) {
        int32_t id = bags.ids[i];
        double amount = bags.amounts ? weight * bags.amounts[i] : weight;
        list[n] = id;
        n += sums[id] == 0;
        sums[id] += amount;
    }
    return n;
}

/* log(1 + count), scaled to unit length. Multiples of 2^-20 add and subtract exactly. */
static void log_normalise(double *amounts, int64_t n)
{
    double squares = 0, log_two = log1p(1.0);
    for (int64_t i = 0; i < n; i++) {
        amounts[i] = amounts[i] == 1 ? log_two : log1p(amounts[i]);
        squares += amounts[i] * amounts[i];
    }
    double scale = squares > 0 ? 0x1p20 / sqrt(squares) : 0;
    for (int64_t i = 0; i < n; i++) {
        double scaled = amounts[i] * scale;
        amounts[i] = (double)(int64_t)((scaled < 0x1p20 ? scaled : 0x1p20) + 0.5) * 0x1p-20;
    }
}

/* The bits of a hash table that `n` ids fill at most a quarter of. */
INLINE int bits_for(int64_t n)
{
    int bits = 4;
    while (((int64_t)1 << bits) < 4 * n)
        bits++;
    return bits;
}

/* Append a bag's distinct ids and their summed amounts, from item `first` on, and return the new
 * end. A slot holds an item's index + 1, so those left by earlier bags count as empty. */
INLINE int64_t merge_repeats(Bags bags, Py_ssize_t bag, int64_t *slots, int bits, int32_t *ids,
                             double *amounts, int64_t first)
{
    int64_t end = first;
    size_t mask = ((size_t)1 << bits) - 1;
    for (int64_t i = bags.starts[bag]; i < bags.starts[bag + 1]; i++) {
        int32_t id = bags.ids[i];
        double amount = bags.amounts ? bags.amounts[i] : 1.0;
        if (!(amount > 0))
            continue;
        size_t at = (size_t)((uint64_t)id * UINT64_C(0x9E3779B97F4A7C15) >> (64 - bits));
        while (slots[at] > first && ids[slots[at] - 1] != id)
            at = (at + 1) & mask;
        if (slots[at] > first) {
            amounts[slots[at] - 1] += amount;
        } else {
            ids[end] = id;
            amounts[end] = amount;
            slots[at] = ++end;
        }
    }
    return end;
}

/* The hash table is sized by the bags, so that one text costs the same in any vocabulary. */
static Status weigh(Bags bags, Py_ssize_t n_words, char mode, Block *out)
{
    int64_t largest = 0;
    for (Py_ssize_t bag = 0; bag < bags.n; bag++)
        if (bags.starts[bag + 1] - bags.starts[bag] > largest)
            largest = bags.starts[bag + 1] - bags.starts[bag];
    int most_bits = bits_for(largest < n_words ? largest : n_words);
    int64_t *slots = allocate_zeroed((size_t)1 << most_bits, sizeof *slots);
    if (!slots || !allocate_bags(out, (size_t)bags.n, (size_t)bags.starts[bags.n])) {
        free(slots);
        return NO_MEMORY;
    }
    int64_t *starts = (int64_t *)out[STARTS].data;
    int32_t *ids = (int32_t *)out[IDS].data;
    double *amounts = (double *)out[AMOUNTS].data;
    for (Py_ssize_t bag = 0; bag < bags.n; bag++) {
        int64_t size = bags.starts[bag + 1] - bags.starts[bag];
        int bits = bits_for(size < n_words ? size : n_words);
        starts[bag + 1] = merge_repeats(bags, bag, slots, bits, ids, amounts, starts[bag]);
        if (mode == 'b')
            for (int64_t i = starts[bag]; i < starts[bag + 1]; i++)
                amounts[i] = 1.0;
        if (mode == 'l')
            log_normalise(amounts + starts[bag], starts[bag + 1] - starts[bag]);
    }
    free(slots);
    return finish_bags(out, starts[bags.n]);
}

PyObject *weigh_words(PyObject *module, PyObject *args)
{
    PyObject *triple;
    Py_ssize_t n_words;
    const char *mode;
    if (!PyArg_ParseTuple(args, "Ons", &triple, &n_words, &mode))
        return NULL;
    Buffers buffers = {0};
    Block out[3] = {{0}};
    Status status = PYTHON_ERROR;
    Bags bags = borrow_bags(&buffers, triple, n_words);
    if (require(&buffers, n_words >= 0)) {
        Py_BEGIN_ALLOW_THREADS
        status = weigh(bags, n_words, mode[0], out);
        Py_END_ALLOW_THREADS
    }
    return finish_call(&buffers, OK, blocks_to_tuple(status, out, 3));
}

/* One class at a time, so that the running sums are a single dense row that stays in cache. */
static Status count_by_class(Bags bags, const int32_t *classes, const double *weights,
                             Py_ssize_t n_words, Py_ssize_t n_classes, Block *out)
{
    Status status = NO_MEMORY;
    Block by_class[3] = {{0}};
    double *sums = allocate_zeroed((size_t)n_words, sizeof(double));
    Py_ssize_t *first = allocate_zeroed((size_t)n_classes, sizeof *first);
    Py_ssize_t *next = allocate_zeroed((size_t)bags.n, sizeof *next);
    if (!sums || !first || !next ||
        !allocate_bags(by_class, (size_t)n_classes, (size_t)bags.starts[bags.n]))
        goto done;
    for (Py_ssize_t bag = bags.n; bag > 0; bag--) { /* Chain each class's bags, counting from 1. */
        next[bag - 1] = first[classes[bag - 1]];
        first[classes[bag - 1]] = bag;
    }
    int64_t *bounds = (int64_t *)by_class[STARTS].data, n = 0;
    int32_t *words = (int32_t *)by_class[IDS].data;
    double *counts = (double *)by_class[AMOUNTS].data;
    for (Py_ssize_t c = 0; c < n_classes; c++) {
        for (Py_ssize_t bag = first[c]; bag; bag = next[bag - 1])
            n = accumulate(bags, bag - 1, weights ? weights[bag - 1] : 1.0, sums, words, n);
        int64_t listed = n;
        for (int64_t i = n = bounds[c]; i < listed; i++) { /* Sums of zero are left out. */
            int32_t word = words[n] = words[i];
            counts[n] = sums[word];
            n += sums[word] != 0;
            sums[word] = 0;
        }
        bounds[c + 1] = n;
    }

    /* Transpose, filling each word's row from its end. */
    if (!allocate_bags(out, (size_t)n_words, (size_t)n))
        goto done;
    int64_t *starts = (int64_t *)out[STARTS].data;
    for (int64_t i = 0; i < n; i++)
        starts[words[i]]++;
    for (Py_ssize_t word = 0; word < n_words; word++)
        starts[word + 1] += starts[word];
    for (Py_ssize_t c = n_classes; c-- > 0;)
        for (int64_t i = bounds[c]; i < bounds[c + 1]; i++) {
            int64_t at = --starts[words[i]];
            ((int32_t *)out[IDS].data)[at] = (int32_t)c;
            ((double *)out[AMOUNTS].data)[at] = counts[i];
        }
    status = finish_bags(out, n);
done:
    for (int i = 0; i < 3; i++)
        free(by_class[i].data);
    free(sums);
    free(first);
    free(next);
    return status;
}

PyObject *count_words(PyObject *module, PyObject *args)
{
    PyObject *o[3];
    Py_ssize_t n_words, n_classes;
    if (!PyArg_ParseTuple(args, "OOOnn", &o[0], &o[1], &o[2], &n_words, &n_classes))
        return NULL;
    Buffers buffers = {0};
    Block out[3] = {{0}};
    Status status = PYTHON_ERROR;
    Bags bags = borrow_bags(&buffers, o[0], n_words);
    Labels labels = borrow_labels(&buffers, o[1], o[2], bags.n, n_classes);
    if (require(&buffers, n_words >= 0 && n_classes >= 0)) {
        Py_BEGIN_ALLOW_THREADS
        status = count_by_class(bags, labels.classes, labels.weights, n_words, n_classes, out);
        Py_END_ALLOW_THREADS
    }
    return finish_call(&buffers, OK, blocks_to_tuple(status, out, 3));
}

/* `latest` holds the last bag that had each word, counting from 1, so a repeat adds nothing. */
static Status add_bag_weights(double *texts, Py_ssize_t n_words, Bags bags, const double *weights)
{
    uint32_t *latest = allocate_zeroed((size_t)n_words, sizeof *latest);
    if (!latest)
        return NO_MEMORY;
    for (Py_ssize_t bag = 0; bag < bags.n; bag++) {
        const double added[2] = {0, weights ? weights[bag] : 1.0};
        for (int64_t i = bags.starts[bag]; i < bags.starts[bag + 1]; i++) {
            if (bags.amounts && !(bags.amounts[i] > 0))
                continue;
            int32_t id = bags.ids[i];
            texts[id] += added[latest[id] != (uint32_t)bag + 1];
            latest[id] = (uint32_t)bag + 1;
        }
    }
    free(latest);
    return OK;
}

PyObject *count_texts(PyObject *module, PyObject *args)
{
    PyObject *o[3];
    if (!PyArg_ParseTuple(args, "OOO", &o[0], &o[1], &o[2]))
        return NULL;
    Buffers buffers = {0};
    Status status = OK;
    Array texts = borrow(&buffers, o[0], 'd', WRITABLE);
    Bags bags = borrow_bags(&buffers, o[1], texts.rows);
    Array weights = borrow(&buffers, o[2], 'd', OPTIONAL);
    if (require(&buffers, bags.n < INT32_MAX && (o[2] == Py_None || weights.rows == bags.n))) {
        Py_BEGIN_ALLOW_THREADS
        status = add_bag_weights(texts.data, texts.rows, bags, weights.data);
        Py_END_ALLOW_THREADS
    }
    return finish_call(&buffers, status, NULL);
}

static Status merge_tables(Bags a, Bags b, const int32_t *indices, Py_ssize_t n_words, Block *out)
{
    int32_t *source = allocate_zeroed((size_t)n_words, sizeof *source); /* b's row + 1, or 0 */
    Status status =
        source && allocate_bags(out, (size_t)n_words, (size_t)(a.starts[a.n] + b.starts[b.n]))
            ? OK
            : NO_MEMORY;
    for (Py_ssize_t row = 0; row < b.n && status == OK; row++)
        source[indices[row]] = (int32_t)row + 1;
    int32_t *classes = (int32_t *)out[IDS].data;
    double *counts = (double *)out[AMOUNTS].data;
    int64_t n = 0;
    for (Py_ssize_t word = 0; word < n_words && status == OK; word++) {
        int32_t row = source[word];
        int64_t i = word < a.n ? a.starts[word] : 0, i_end = word < a.n ? a.starts[word + 1] : 0;
        int64_t j = row ? b.starts[row - 1] : 0, j_end = row ? b.starts[row] : 0;
        for (; i < i_end || j < j_end; n++) {
            bool from_a = j == j_end || (i < i_end && a.ids[i] <= b.ids[j]);
            bool from_b = i == i_end || (j < j_end && b.ids[j] <= a.ids[i]);
            classes[n] = from_a ? a.ids[i] : b.ids[j];
            counts[n] = (from_a ? a.amounts[i++] : 0) + (from_b ? b.amounts[j++] : 0);
        }
        ((int64_t *)out[STARTS].data)[word + 1] = n;
    }
    free(source);
    return status == OK ? finish_bags(out, n) : status;
}

PyObject *add_sparse(PyObject *module, PyObject *args)
{
    PyObject *o[3];
    Py_ssize_t n_words;
    if (!PyArg_ParseTuple(args, "OOOn", &o[0], &o[1], &o[2], &n_words))
        return NULL;
    Buffers buffers = {0};
    Block out[3] = {{0}};
    Status status = PYTHON_ERROR;
    Bags a = borrow_bags(&buffers, o[0], INT32_MAX);
    Bags b = borrow_bags(&buffers, o[1], INT32_MAX);
    Array indices = borrow(&buffers, o[2], 'i', 0);
    if (require(&buffers, a.amounts && b.amounts && a.n <= n_words && indices.rows == b.n &&
                              all_in_range(indices.data, indices.rows, 0, n_words))) {
        Py_BEGIN_ALLOW_THREADS
        status = merge_tables(a, b, indices.data, n_words, out);
        Py_END_ALLOW_THREADS
    }
    return finish_call(&buffers, OK, blocks_to_tuple(status, out, 3));
}

/* A binary search in each row, whose classes rise. Only the rows that are read are checked, so a
 * few words cost the same in any table. */
static bool search_rows(Array starts, Array held, Array words, const int32_t *classes, int64_t *out)
{
    const int64_t *bounds = starts.data;
    const int32_t *ids = held.data, *wanted = words.data;
    /* A loop with no search in it lets the cache misses overlap. */
    for (Py_ssize_t i = 0; i < words.rows; i++)
        out[i] = wanted[i] < 0 ? 0 : bounds[wanted[i]];
    for (Py_ssize_t i = 0; i < words.rows; i++) {
        if (i + AHEAD < words.rows)
            PREFETCH((const void *)((uintptr_t)ids + (uintptr_t)out[i + AHEAD] * sizeof *ids));
        int64_t low = out[i], high = wanted[i] < 0 ? 0 : bounds[wanted[i] + 1];
        if (low < 0 || high < low || high > held.rows)
            return false;
        int64_t n = high - low;
        for (; n > 1; n -= n / 2)
            low += (ids[low + n / 2] <= classes[i]) * (n / 2);
        out[i] = n ? (ids[low] == classes[i]) * (low + 1) - 1 : -1;
    }
    return true;
}

PyObject *find_entries(PyObject *module, PyObject *args)
{
    PyObject *o[6];
    if (!PyArg_ParseTuple(args, "(OOO)OOO", &o[0], &o[1], &o[2], &o[3], &o[4], &o[5]))
        return NULL;
    Buffers buffers = {0};
    bool in_range = true;
    Array starts = borrow(&buffers, o[0], 'q', 0);
    Array held = borrow(&buffers, o[1], 'i', 0);
    Array words = borrow(&buffers, o[3], 'i', 0);
    Array classes = borrow(&buffers, o[4], 'i', 0);
    Array out = borrow(&buffers, o[5], 'q', WRITABLE);
    if (require(&buffers, classes.rows == words.rows && out.rows == words.rows &&
                              all_in_range(words.data, words.rows, UNSEEN, starts.rows - 1))) {
        Py_BEGIN_ALLOW_THREADS
        in_range = search_rows(starts, held, words, classes.data, out.data);
        Py_END_ALLOW_THREADS
    }
    require(&buffers, in_range);
    return finish_call(&buffers, OK, NULL);
}
