/* Terms with one row left out of the counts, which tuning works out for thousands of tables. */
#include "kernel.h"

#define ROUNDING 1e-9 /* As in count_arrays.py. */

/* Rows of one value, class and amount left out, which score alike. */
typedef struct {
    const int32_t *values, *classes;
    const double *amounts;
    Py_ssize_t n;
} Groups;

static Groups borrow_groups(Buffers *buffers, PyObject **o, Py_ssize_t n_values,
                            Py_ssize_t n_classes)
{
    Array values = borrow(buffers, o[0], 'i', 0);
    Labels labels = borrow_labels(buffers, o[1], o[2], values.rows, n_classes);
    require(buffers, o[2] != Py_None && all_in_range(values.data, values.rows, 0, n_values));
    return (Groups){values.data, labels.classes, labels.weights, values.rows};
}

static Py_ssize_t number_groups(const int32_t *values, const int32_t *strata, Py_ssize_t n_rows,
                                Py_ssize_t n_strata, int32_t *numbers, Py_ssize_t n_keys,
                                int32_t *rows, int32_t *members)
{
    int32_t n_groups = 0;
    memset(numbers, 0, (size_t)n_keys * sizeof *numbers);
    for (Py_ssize_t i = 0; i < n_rows; i++)
        numbers[values[i] * n_strata + strata[i]] = 1;
    for (Py_ssize_t key = 0; key < n_keys; key++) {
        int32_t used = numbers[key];
        numbers[key] = n_groups;
        n_groups += used;
    }
    for (Py_ssize_t i = 0; i < n_rows; i++) {
        int32_t group = numbers[values[i] * n_strata + strata[i]];
        rows[i] = group;
        members[group] = (int32_t)i;
    }
    return n_groups;
}

PyObject *group_rows(PyObject *module, PyObject *args)
{
    PyObject *o[4];
    int n_values, n_strata;
    if (!PyArg_ParseTuple(args, "OiOiOO", &o[0], &n_values, &o[1], &n_strata, &o[2], &o[3]))
        return NULL;
    Buffers buffers = {0};
    Array values = borrow(&buffers, o[0], 'i', 0);
    Array strata = borrow(&buffers, o[1], 'i', 0);
    Array rows = borrow(&buffers, o[2], 'i', WRITABLE);
    Array members = borrow(&buffers, o[3], 'i', WRITABLE);
    Py_ssize_t n = values.rows, n_groups;
    int64_t n_keys = (int64_t)n_values * n_strata;
    if (!require(&buffers, strata.rows == n && rows.rows == n && members.rows == n &&
                               n < INT32_MAX && n_keys > 0 && n_keys < INT32_MAX / 4 &&
                               all_in_range(values.data, n, 0, n_values) &&
                               all_in_range(strata.data, n, 0, n_strata)))
        return finish_call(&buffers, OK, NULL);
    int32_t *numbers = malloc((size_t)n_keys * sizeof *numbers);
    if (!numbers)
        return finish_call(&buffers, NO_MEMORY, NULL);
    Py_BEGIN_ALLOW_THREADS
    n_groups = number_groups(values.data, strata.data, n, n_strata, numbers, (Py_ssize_t)n_keys,
                             rows.data, members.data);
    Py_END_ALLOW_THREADS
    free(numbers);
    return finish_call(&buffers, OK, PyLong_FromSsize_t(n_groups));
}

/* A count less an amount, where what rounding alone leaves is zero. */
INLINE double count_without(double count, double amount)
{
    double left = count - amount;
    return left < 0 || (left <= ROUNDING * amount && left != rint(left)) ? 0 : left;
}

static void lifts_of_group(double *lifts, const double *counts, const double *class_rows,
                           Py_ssize_t n_classes, Py_ssize_t own, double amount, double m)
{
    double n = 0, n_rows = 0, own_rows = fmax(class_rows[own] - amount, 0);
    for (Py_ssize_t c = 0; c < n_classes; c++) {
        lifts[c] = c == own ? count_without(counts[c], amount) : counts[c];
        n += lifts[c];
        n_rows += c == own ? own_rows : class_rows[c];
    }
    for (Py_ssize_t c = 0; c < n_classes; c++) {
        double share = (c == own ? own_rows : class_rows[c]) / n_rows;
        lifts[c] = n > 0 && share > 0 ? (lifts[c] + m * share) / (n + m) / share : 1;
    }
}

PyObject *left_out_lifts(PyObject *module, PyObject *args)
{
    PyObject *o[7];
    if (!PyArg_ParseTuple(args, "OOO(OOO)O", &o[0], &o[1], &o[2], &o[3], &o[4], &o[5], &o[6]))
        return NULL;
    Buffers buffers = {0};
    Array lifts = borrow(&buffers, o[0], 'd', WRITABLE | MATRIX);
    Array counts = borrow(&buffers, o[1], 'd', MATRIX);
    Array class_rows = borrow(&buffers, o[2], 'd', 0);
    Groups groups = borrow_groups(&buffers, o + 3, counts.rows, counts.columns);
    Array m = borrow(&buffers, o[6], 'd', 0);
    Py_ssize_t n_classes = counts.columns;
    if (require(&buffers, lifts.rows == groups.n && lifts.columns == n_classes &&
                              class_rows.rows == n_classes && m.rows == groups.n)) {
        for (Py_ssize_t g = 0; g < groups.n; g++)
            lifts_of_group((double *)lifts.data + g * n_classes,
                           (const double *)counts.data + groups.values[g] * n_classes,
                           class_rows.data, n_classes, groups.classes[g], groups.amounts[g],
                           ((const double *)m.data)[g]);
    }
    return finish_call(&buffers, OK, NULL);
}

/* A pair's counts by class: of each two values together, of each alone, and in all. */
typedef struct {
    const double *both, *firsts, *seconds, *totals;
    Py_ssize_t n_firsts, n_seconds, n_classes;
} PairCounts;

static PairCounts borrow_pair(Buffers *buffers, PyObject **o)
{
    Array both = borrow(buffers, o[0], 'd', MATRIX);
    Array firsts = borrow(buffers, o[1], 'd', MATRIX);
    Array seconds = borrow(buffers, o[2], 'd', MATRIX);
    Array totals = borrow(buffers, o[3], 'd', 0);
    require(buffers, firsts.rows < INT32_MAX && seconds.rows < INT32_MAX &&
                         both.rows == (int64_t)firsts.rows * seconds.rows &&
                         both.columns == totals.rows && firsts.columns == totals.rows &&
                         seconds.columns == totals.rows);
    return (PairCounts){both.data,   firsts.data,  seconds.data, totals.data,
                        firsts.rows, seconds.rows, totals.rows};
}

static bool fits_pair(Array logs, PairCounts pair)
{
    return logs.rows == (int64_t)pair.n_firsts * pair.n_seconds && logs.columns == pair.n_classes;
}

INLINE double less(double count, double amount)
{
    return count > amount ? count - amount : 0;
}

/* The term of values a and b in class c, with an amount of them left out. */
INLINE double pair_log(PairCounts pair, Py_ssize_t a, Py_ssize_t b, Py_ssize_t c, double amount,
                       double alpha)
{
    double both = less(pair.both[(a * pair.n_seconds + b) * pair.n_classes + c], amount);
    double first = less(pair.firsts[a * pair.n_classes + c], amount);
    double second = less(pair.seconds[b * pair.n_classes + c], amount);
    double total = less(pair.totals[c], amount);
    double expected = first * (second / (total > 0 ? total : 1));
    return log((both + alpha) / (expected + alpha));
}

PyObject *pair_logs(PyObject *module, PyObject *args)
{
    PyObject *o[5];
    double alpha;
    if (!PyArg_ParseTuple(args, "O(OOOO)d", &o[0], &o[1], &o[2], &o[3], &o[4], &alpha))
        return NULL;
    Buffers buffers = {0};
    Array logs = borrow(&buffers, o[0], 'd', WRITABLE | MATRIX);
    PairCounts pair = borrow_pair(&buffers, o + 1);
    if (require(&buffers, fits_pair(logs, pair))) {
        double *out = logs.data;
        Py_BEGIN_ALLOW_THREADS
        for (Py_ssize_t a = 0; a < pair.n_firsts; a++)
            for (Py_ssize_t b = 0; b < pair.n_seconds; b++)
                for (Py_ssize_t c = 0; c < pair.n_classes; c++)
                    *out++ = pair_log(pair, a, b, c, 0, alpha);
        Py_END_ALLOW_THREADS
    }
    return finish_call(&buffers, OK, NULL);
}

PyObject *pair_margins(PyObject *module, PyObject *args)
{
    PyObject *o[9];
    double alpha;
    if (!PyArg_ParseTuple(args, "OO(OOOO)(OOO)d", &o[0], &o[1], &o[2], &o[3], &o[4], &o[5], &o[6],
                          &o[7], &o[8], &alpha))
        return NULL;
    Buffers buffers = {0};
    Array margins = borrow(&buffers, o[0], 'f', WRITABLE | MATRIX);
    Array logs = borrow(&buffers, o[1], 'd', MATRIX);
    PairCounts pair = borrow_pair(&buffers, o + 2);
    Groups groups = borrow_groups(&buffers, o + 6, logs.rows, pair.n_classes);
    if (require(&buffers, fits_pair(logs, pair) && margins.rows == groups.n &&
                              margins.columns == pair.n_classes)) {
        float *out = margins.data;
        Py_BEGIN_ALLOW_THREADS
        for (Py_ssize_t g = 0; g < groups.n; g++, out += pair.n_classes) {
            int32_t value = groups.values[g], own = groups.classes[g];
            int32_t a = value / (int32_t)pair.n_seconds, b = value % (int32_t)pair.n_seconds;
            float left_out = (float)pair_log(pair, a, b, own, groups.amounts[g], alpha);
            const double *terms = (const double *)logs.data + value * pair.n_classes;
            for (Py_ssize_t c = 0; c < pair.n_classes; c++)
                out[c] = (float)terms[c] - left_out;
            out[own] = 0;
        }
        Py_END_ALLOW_THREADS
    }
    return finish_call(&buffers, OK, NULL);
}

/* Indices are checked as they are used, since a check beforehand would hold the GIL. */
static Status gather(Array margins, Array table, Array row_groups, const int32_t *rows,
                     const int32_t *classes)
{
    const int32_t *groups = row_groups.data;
    const float *terms = table.data;
    float *out = margins.data;
    for (Py_ssize_t i = 0; i < margins.rows; i++) {
        size_t row = (size_t)rows[i], c = (size_t)classes[i];
        if (row >= (size_t)row_groups.rows || c >= (size_t)table.columns)
            return OUT_OF_RANGE;
        size_t group = (size_t)groups[row];
        if (group >= (size_t)table.rows)
            return OUT_OF_RANGE;
        out[i] = terms[group * (size_t)table.columns + c];
    }
    return OK;
}

PyObject *gather_margins(PyObject *module, PyObject *args)
{
    PyObject *o[5];
    if (!PyArg_ParseTuple(args, "OOOOO", &o[0], &o[1], &o[2], &o[3], &o[4]))
        return NULL;
    Buffers buffers = {0};
    Array margins = borrow(&buffers, o[0], 'f', WRITABLE);
    Array table = borrow(&buffers, o[1], 'f', MATRIX);
    Array row_groups = borrow(&buffers, o[2], 'i', 0);
    Array rows = borrow(&buffers, o[3], 'i', 0);
    Array classes = borrow(&buffers, o[4], 'i', 0);
    Status status = OK;
    if (require(&buffers, margins.rows == rows.rows && classes.rows == rows.rows)) {
        Py_BEGIN_ALLOW_THREADS
        status = gather(margins, table, row_groups, rows.data, classes.data);
        Py_END_ALLOW_THREADS
    }
    return finish_call(&buffers, status, NULL);
}
