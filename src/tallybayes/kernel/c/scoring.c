/* Adding one column's terms to the scores of a batch, which has a row of classes per example. */
#include "kernel.h"

enum { GROUP = 256, BUCKETS = 2048 };

/* Loading `n` sums before storing any lets them be one vector. */
INLINE void add_together(double *sums, const double *terms, int n)
{
    double totals[4];
    for (int k = 0; k < n; k++)
        totals[k] = sums[k] + terms[k];
    for (int k = 0; k < n; k++)
        sums[k] = totals[k];
}

INLINE void rows_loop(Py_ssize_t n_classes, Array scores, const int32_t *ids, Array table)
{
    for (Py_ssize_t i = 0; i < scores.rows; i++) {
        Py_ssize_t row = ids[i] + (ids[i] < 0) * table.rows, c = 0;
        double *sums = (double *)scores.data + i * n_classes;
        const double *terms = (const double *)table.data + row * n_classes;
        for (; c + 4 <= n_classes; c += 4)
            add_together(sums + c, terms + c, 4);
        if (n_classes & 2)
            add_together(sums + c, terms + c, 2);
        if (n_classes & 1)
            sums[n_classes - 1] += terms[n_classes - 1];
    }
}

VECTORISED static void sum_rows(Array scores, const int32_t *ids, Array table)
{
    BY_CLASSES(scores.columns, rows_loop, scores, ids, table)
}

PyObject *add_rows(PyObject *module, PyObject *args)
{
    PyObject *o[3];
    if (!PyArg_ParseTuple(args, "OOO", &o[0], &o[1], &o[2]))
        return NULL;
    Buffers buffers = {0};
    Array scores = borrow(&buffers, o[0], 'd', WRITABLE | MATRIX);
    Array ids = borrow(&buffers, o[1], 'i', 0);
    Array table = borrow(&buffers, o[2], 'd', MATRIX);
    if (require(&buffers, ids.rows == scores.rows && table.columns == scores.columns &&
                              all_in_range(ids.data, ids.rows, -table.rows, table.rows))) {
        Py_BEGIN_ALLOW_THREADS
        sum_rows(scores, ids.data, table);
        Py_END_ALLOW_THREADS
    }
    return finish_call(&buffers, OK, NULL);
}

/* Which of BUCKETS equal intervals x falls in. It never falls as x rises, and NaN is in 0. */
INLINE int32_t bucket_of(double x, double origin, double scale)
{
    double z = (x - origin) * scale;
    z = z > 0 ? z : 0;
    return (int32_t)(z < BUCKETS - 1 ? z : BUCKETS - 1);
}

/* For each bucket, the first of a window of edges that holds all of its own. Returns the window's
 * size, which is often just one. */
static int32_t find_windows(const double *edges, int32_t n_edges, double scale, int32_t *firsts)
{
    int32_t window = 0;
    for (int32_t j = 0; j < n_edges; j++) {
        int32_t held = ++firsts[bucket_of(edges[j], edges[0], scale)];
        window = held > window ? held : window;
    }
    for (int32_t bucket = 0, before = 0; bucket < BUCKETS; bucket++) {
        int32_t held = firsts[bucket];
        firsts[bucket] = before < n_edges - window ? before : n_edges - window;
        before += held;
    }
    return window;
}

/* A value's bucket leaves only a window of edges to search. A group of searches take each step
 * together, so that their loads overlap. */
VECTORISED static void search(Array values, const double *edges, int32_t n_edges, int32_t *bins)
{
    const double *xs = values.data;
    Py_ssize_t i = 0;
    if (n_edges && values.rows >= GROUP) {
        double origin = edges[0], scale = BUCKETS / (edges[n_edges - 1] - origin);
        int32_t firsts[BUCKETS] = {0}, window = find_windows(edges, n_edges, scale, firsts);
        for (; i + GROUP <= values.rows; i += GROUP) {
            int32_t low[GROUP];
            double x[GROUP], edge[GROUP];
            read_group(values, i, GROUP, x);
            for (int k = 0; k < GROUP; k++)
                low[k] = bucket_of(x[k], origin, scale);
            UNROLLED
            for (int k = 0; k < GROUP; k++) {
                low[k] = firsts[low[k]];
                edge[k] = edges[low[k] + window / 2];
            }
            for (int32_t n = window; n > 1;) {
                int32_t step = n / 2;
                n -= step;
                for (int k = 0; k < GROUP; k++) {
                    low[k] += (x[k] >= edge[k]) * step;
                    edge[k] = edges[low[k] + n / 2];
                }
            }
            for (int k = 0; k < GROUP; k++) /* NaN passes no edge, so 0 - 1 is MISSING. */
                bins[i + k] = low[k] + (x[k] >= edge[k]) - (x[k] != x[k]);
        }
    }
    for (; i < values.rows; i++) {
        double x = xs[i * values.stride];
        bins[i] = isnan(x) ? MISSING : (int32_t)bin_of(x, edges, n_edges);
    }
}

PyObject *find_bins(PyObject *module, PyObject *args)
{
    PyObject *o[3];
    if (!PyArg_ParseTuple(args, "OOO", &o[0], &o[1], &o[2]))
        return NULL;
    Buffers buffers = {0};
    Array values = borrow(&buffers, o[0], 'd', STRIDED);
    Array edges = borrow(&buffers, o[1], 'd', 0);
    Array bins = borrow(&buffers, o[2], 'i', WRITABLE);
    if (require(&buffers, bins.rows == values.rows && edges.rows < INT32_MAX)) {
        Py_BEGIN_ALLOW_THREADS
        search(values, edges.data, (int32_t)edges.rows, bins.data);
        Py_END_ALLOW_THREADS
    }
    return finish_call(&buffers, OK, NULL);
}

INLINE void gaussian_loop(Py_ssize_t n_classes, Array scores, Array values, const double *curves,
                          double low, double high)
{
    for (Py_ssize_t i = 0; i < scores.rows; i++) {
        double x = ((const double *)values.data)[i * values.stride];
        if (!isnan(x))
            gaussian_row((double *)scores.data + i * n_classes, x, curves, n_classes, low, high);
    }
}

VECTORISED static void sum_gaussian(Array scores, Array values, const double *curves, double low,
                                    double high)
{
    BY_CLASSES(scores.columns, gaussian_loop, scores, values, curves, low, high)
}

PyObject *add_gaussian(PyObject *module, PyObject *args)
{
    PyObject *o[3];
    double low, high;
    if (!PyArg_ParseTuple(args, "OOOdd", &o[0], &o[1], &o[2], &low, &high))
        return NULL;
    Buffers buffers = {0};
    Array scores = borrow(&buffers, o[0], 'd', WRITABLE | MATRIX);
    Array values = borrow(&buffers, o[1], 'd', STRIDED);
    Array curves = borrow(&buffers, o[2], 'd', MATRIX);
    if (require(&buffers, values.rows == scores.rows && curves.rows == 3 &&
                              curves.columns == scores.columns)) {
        Py_BEGIN_ALLOW_THREADS
        sum_gaussian(scores, values, curves.data, low, high);
        Py_END_ALLOW_THREADS
    }
    return finish_call(&buffers, OK, NULL);
}

/* Add up rows of terms, each times its amount. Four at a time spare most of the stores. */
INLINE void add_scaled(double *restrict sums, Py_ssize_t n_classes, const double **rows,
                       const double *amounts, int n)
{
    int k = 0;
    for (; k + 4 <= n; k += 4)
        for (Py_ssize_t c = 0; c < n_classes; c++)
            sums[c] += (amounts[k] * rows[k][c] + amounts[k + 1] * rows[k + 1][c]) +
                       (amounts[k + 2] * rows[k + 2][c] + amounts[k + 3] * rows[k + 3][c]);
    for (; k < n; k++)
        for (Py_ssize_t c = 0; c < n_classes; c++)
            sums[c] += amounts[k] * rows[k][c];
}

/* Frequent words have a dense row and the rest a sparse one. Sorting a group of words into the
 * two kinds first spares a branch that cannot be predicted, and gives time to prefetch. */
VECTORISED static void sum_words(Array scores, Bags bags, Bags sparse, const int32_t *dense_rows,
                                 const double *dense)
{
    for (Py_ssize_t bag = 0; bag < bags.n; bag++) {
        double *restrict sums = (double *)scores.data + bag * scores.columns;
        for (int64_t first = bags.starts[bag], end = bags.starts[bag + 1]; first < end;
             first += GROUP) {
            const double *rows[GROUP];
            double amounts[GROUP];
            int32_t indices[GROUP];
            int64_t rare[GROUP];
            int n = end - first < GROUP ? (int)(end - first) : GROUP, n_frequent = 0, n_rare = 0;
            UNROLLED
            for (int k = 0; k < n; k++)
                indices[k] = dense_rows[bags.ids[first + k]];
            for (int k = 0; k < n; k++) {
                int32_t is_rare = indices[k] < 0;
                const double *row = dense + (indices[k] + is_rare) * scores.columns;
                PREFETCH(row);
                PREFETCH(row + scores.columns / 2);
                PREFETCH(row + scores.columns - 1);
                rows[n_frequent] = row;
                amounts[n_frequent] = bags.amounts ? bags.amounts[first + k] : 1.0;
                rare[n_rare] = first + k;
                n_frequent += !is_rare;
                n_rare += is_rare;
            }
            for (int k = 0; k < n_rare; k++) {
                int64_t start = sparse.starts[bags.ids[rare[k]]];
                PREFETCH(sparse.ids + start);
                PREFETCH(sparse.amounts + start);
            }
            add_scaled(sums, scores.columns, rows, amounts, n_frequent);
            for (int k = 0; k < n_rare; k++) {
                double amount = bags.amounts ? bags.amounts[rare[k]] : 1.0;
                int32_t word = bags.ids[rare[k]];
                for (int64_t j = sparse.starts[word]; j < sparse.starts[word + 1]; j++)
                    sums[sparse.ids[j]] += amount * sparse.amounts[j];
            }
        }
    }
}

/* Whether the rows that the bags read lie within the tables. */
static bool rows_in_range(Bags bags, Bags sparse, Py_ssize_t n_entries, const int32_t *dense_rows,
                          Array dense)
{
    for (int64_t i = bags.starts[0]; i < bags.starts[bags.n]; i++) {
        int32_t word = bags.ids[i];
        int64_t start = sparse.starts[word], stop = sparse.starts[word + 1];
        if (dense_rows[word] < -1 || dense_rows[word] >= dense.rows)
            return false;
        if (dense_rows[word] >= 0)
            continue;
        if (start < 0 || stop < start || stop > n_entries ||
            !all_in_range(sparse.ids + start, stop - start, 0, dense.columns))
            return false;
    }
    return true;
}

PyObject *add_words(PyObject *module, PyObject *args)
{
    PyObject *o[7];
    if (!PyArg_ParseTuple(args, "OO(OOO)OO", &o[0], &o[1], &o[2], &o[3], &o[4], &o[5], &o[6]))
        return NULL;
    Buffers buffers = {0};
    Array scores = borrow(&buffers, o[0], 'd', WRITABLE | MATRIX);
    Array starts = borrow(&buffers, o[2], 'q', 0);
    Array classes = borrow(&buffers, o[3], 'i', 0);
    Array terms = borrow(&buffers, o[4], 'd', 0);
    Array dense_rows = borrow(&buffers, o[5], 'i', 0);
    Array dense = borrow(&buffers, o[6], 'd', MATRIX);
    Bags sparse = {classes.data, starts.data, terms.data, starts.rows - 1};
    Bags bags = borrow_bags(&buffers, o[1], sparse.n);
    if (!require(&buffers, bags.n == scores.rows && terms.rows == classes.rows &&
                               dense_rows.rows == sparse.n && dense.columns == scores.columns))
        return finish_call(&buffers, OK, NULL);
    /* Check what is read or the whole tables, whichever is less. */
    bool in_range;
    if (bags.starts[bags.n] < sparse.n / 8)
        in_range = rows_in_range(bags, sparse, classes.rows, dense_rows.data, dense);
    else
        in_range = ascending(NULL, sparse.starts, starts.rows, classes.rows) &&
                   all_in_range(sparse.ids, classes.rows, 0, dense.columns) &&
                   all_in_range(dense_rows.data, dense_rows.rows, -1, dense.rows);
    if (require(&buffers, in_range)) {
        Py_BEGIN_ALLOW_THREADS
        sum_words(scores, bags, sparse, dense_rows.data, dense.data);
        Py_END_ALLOW_THREADS
    }
    return finish_call(&buffers, OK, NULL);
}

INLINE void softmax_loop(Py_ssize_t n_classes, double *scores, Py_ssize_t n_rows)
{
    double *end = scores + n_rows * n_classes;
    for (double *row = scores; row < end; row += n_classes) {
        double most = row[0];
        for (Py_ssize_t c = 1; c < n_classes; c++)
            most = row[c] > most ? row[c] : most;
        for (Py_ssize_t c = 0; c < n_classes; c++)
            row[c] = row[c] - most < -750 ? -750 : row[c] - most;
    }
    for (double *score = scores; score < end; score++)
        *score = exp_negative(*score);
    for (double *row = scores; row < end; row += n_classes) {
        double total = 0;
        for (Py_ssize_t c = 0; c < n_classes; c++)
            total += row[c];
        for (Py_ssize_t c = 0; c < n_classes; c++)
            row[c] /= total;
    }
}

VECTORISED void softmax_rows(double *scores, Py_ssize_t n_rows, Py_ssize_t n_classes)
{
    for (Py_ssize_t first = 0; first < n_rows; first += GROUP)
        BY_CLASSES(n_classes, softmax_loop, scores + first * n_classes,
                   n_rows - first < GROUP ? n_rows - first : GROUP)
}

PyObject *softmax(PyObject *module, PyObject *object)
{
    Buffers buffers = {0};
    Array scores = borrow(&buffers, object, 'd', WRITABLE | MATRIX);
    Py_BEGIN_ALLOW_THREADS
    softmax_rows(scores.data, scores.rows, scores.columns);
    Py_END_ALLOW_THREADS
    return finish_call(&buffers, OK, NULL);
}
