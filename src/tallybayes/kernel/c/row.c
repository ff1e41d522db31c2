/* Scoring and counting the plain cells of one dict. Whatever is unusual is handed back.
 *
 * This has no twin. It must give what the kinds give a batch, as tests/kernel/test_rows.py checks.
 */
#include "kernel.h"

typedef enum { VALUES, SOFT_BINS, BINS, GAUSSIAN } Shape;

typedef struct {
    Shape shape;
    PyObject *name;
    Vocabulary *vocabulary;
    Buffers *buffers;
    Array table, vector; /* counts and totals; counts and cells; log table and edges; or curves */
    Array sizes;         /* for VALUES: each class's n, which may include its missing values */
    double m, k, weight; /* for VALUES and SOFT_BINS; for k, see `score_value` */
    SoftBins *soft;      /* whose k is its number of bins, as is its m if that is negative */
    double low, high;    /* for GAUSSIAN */
    int skip_missing;
} Entry;

/* One column of a pair. It has either a vocabulary or the edges of its bins. */
typedef struct {
    PyObject *name;
    Vocabulary *vocabulary;
    Array edges;
} PairColumn;

typedef struct {
    PyObject *arguments; /* Holds the key, the names and the vocabularies. */
    PyObject *key;
    PairColumn columns[2];
    Buffers *buffers;
    PairCells *cells;
    double weight;
} PairEntry;

typedef struct {
    PyObject_HEAD
    PyObject *classes;
    Py_ssize_t n_classes;
    Block entries, pairs;
} RowPlan;

static Py_ssize_t n_entries(const RowPlan *self)
{
    return (Py_ssize_t)(self->entries.size / sizeof(Entry));
}

static Py_ssize_t n_pairs(const RowPlan *self)
{
    return (Py_ssize_t)(self->pairs.size / sizeof(PairEntry));
}

static void release_pair(PairEntry *pair)
{
    release_buffers(pair->buffers);
    free(pair->buffers);
    free(pair->cells);
    Py_DECREF(pair->arguments);
}

static void release(Entry *entry)
{
    release_buffers(entry->buffers);
    free(entry->buffers);
    free(entry->soft);
    Py_DECREF(entry->name);
    Py_XDECREF((PyObject *)entry->vocabulary);
}

/* Keep the entry, in place of any that has the very same name. */
static bool keep(RowPlan *self, Entry entry)
{
    for (Py_ssize_t i = 0; i < n_entries(self); i++) {
        Entry *held = (Entry *)self->entries.data + i, old = *held;
        if (old.name == entry.name) {
            *held = entry;
            release(&old);
            return true;
        }
    }
    return block_append(&self->entries, &entry, sizeof entry);
}

static bool arrays_fit(const Entry *entry, Py_ssize_t n_classes)
{
    if (entry->table.columns != n_classes)
        return false;
    if (entry->shape == VALUES)
        return entry->vector.rows == n_classes && entry->sizes.rows == n_classes;
    if (entry->shape == BINS)
        return entry->table.rows > entry->vector.rows;
    return entry->table.rows == 3;
}

static PyObject *append(RowPlan *self, Entry entry, PyObject *table, PyObject *vector,
                        PyObject *sizes)
{
    Buffers *buffers = entry.buffers = calloc(1, sizeof(Buffers));
    if (!buffers)
        return PyErr_NoMemory();
    Py_INCREF(entry.name);
    Py_XINCREF((PyObject *)entry.vocabulary);
    int writable = entry.shape == VALUES ? WRITABLE : 0;
    entry.table = borrow(buffers, table, 'd', MATRIX | writable);
    if (vector)
        entry.vector = borrow(buffers, vector, 'd', writable);
    if (sizes)
        entry.sizes = borrow(buffers, sizes, 'd', 0);
    if (!require(buffers, arrays_fit(&entry, self->n_classes)) || !keep(self, entry)) {
        release(&entry);
        return PyErr_Occurred() ? NULL : PyErr_NoMemory();
    }
    Py_RETURN_NONE;
}

static PyObject *plan_values(RowPlan *self, PyObject *args)
{
    Entry e = {VALUES};
    PyObject *counts, *totals, *sizes;
    if (!PyArg_ParseTuple(args, "OpO!OOOddd", &e.name, &e.skip_missing, vocabulary_type,
                          &e.vocabulary, &counts, &totals, &sizes, &e.m, &e.k, &e.weight))
        return NULL;
    return append(self, e, counts, totals, sizes);
}

/* Fractional counts are declined. Summed in another order, they could move an edge. */
static PyObject *plan_soft_bins(RowPlan *self, PyObject *args)
{
    Entry e = {SOFT_BINS, .skip_missing = true};
    SoftBins soft = {.n_classes = self->n_classes};
    PyObject *cells, *counts;
    if (!PyArg_ParseTuple(args, "OOOind(dpd)ddd", &e.name, &cells, &counts, &soft.shift,
                          &soft.most_bins, &soft.most_rows, &soft.smoothing, &soft.probit,
                          &soft.gaussian, &e.m, &e.k, &e.weight))
        return NULL;
    soft.sums_totals = e.k >= 0;
    if (!(e.buffers = calloc(1, sizeof(Buffers))))
        return PyErr_NoMemory();
    Py_INCREF(e.name);
    e.table = borrow(e.buffers, counts, 'd', MATRIX | WRITABLE);
    e.vector = borrow(e.buffers, cells, 'q', 0);
    bool fits = e.table.columns == self->n_classes && e.table.rows == e.vector.rows &&
                soft.shift >= 0 && soft.shift < 64 && soft.most_bins > 0;
    if (!require(e.buffers, fits) || !counts_are_whole(e.table, &soft.total)) {
        release(&e);
        return PyErr_Occurred() ? NULL : Py_NewRef(Py_False);
    }
    soft.cells = e.vector.data;
    soft.cell_counts = e.table.data;
    soft.n_cells = e.table.rows;
    soft.most_bins = soft.most_bins < soft.n_cells ? soft.most_bins : soft.n_cells;
    if (!(e.soft = soft_bins_new(soft)) || !keep(self, e)) {
        release(&e);
        return PyErr_NoMemory();
    }
    Py_RETURN_TRUE;
}

static PyObject *plan_bins(RowPlan *self, PyObject *args)
{
    Entry e = {BINS};
    PyObject *table, *edges;
    if (!PyArg_ParseTuple(args, "OpOO", &e.name, &e.skip_missing, &table, &edges))
        return NULL;
    return append(self, e, table, edges, NULL);
}

static PyObject *plan_gaussian(RowPlan *self, PyObject *args)
{
    Entry e = {GAUSSIAN};
    PyObject *curves;
    if (!PyArg_ParseTuple(args, "OpOdd", &e.name, &e.skip_missing, &curves, &e.low, &e.high))
        return NULL;
    return append(self, e, curves, NULL, NULL);
}

static PyObject *plan_pair(RowPlan *self, PyObject *args)
{
    PairEntry pair = {args};
    PairCells cells = {.n_classes = self->n_classes};
    PyObject *counts, *axes[2];
    int skips_missing;
    double smoothing;
    if (!PyArg_ParseTuple(args, "OpOOOOOddd", &pair.key, &skips_missing, &pair.columns[0].name,
                          &axes[0], &pair.columns[1].name, &axes[1], &counts, &smoothing,
                          &cells.alpha, &pair.weight))
        return NULL;
    if (!(pair.buffers = calloc(1, sizeof(Buffers))))
        return PyErr_NoMemory();
    Py_INCREF(args);
    for (int i = 0; i < 2; i++) {
        PairColumn *column = pair.columns + i;
        if (PyObject_TypeCheck(axes[i], (PyTypeObject *)vocabulary_type)) {
            column->vocabulary = (Vocabulary *)axes[i];
            cells.sides[i].n = (Py_ssize_t)column->vocabulary->n + 1;
        } else {
            column->edges = borrow(pair.buffers, axes[i], 'd', 0);
            cells.sides[i] = (PairSide){column->edges.rows + 2, smoothing};
        }
    }
    Array table = borrow(pair.buffers, counts, 'd', MATRIX | WRITABLE);
    bool fits = table.columns == self->n_classes && table.rows % cells.sides[0].n == 0 &&
                table.rows / cells.sides[0].n == cells.sides[1].n;
    cells.counts = table.data;
    cells.skips_missing = skips_missing;
    if (!require(pair.buffers, fits) || !(pair.cells = pair_cells_new(cells)) ||
        !block_append(&self->pairs, &pair, sizeof pair)) {
        release_pair(&pair);
        return PyErr_Occurred() ? NULL : PyErr_NoMemory();
    }
    Py_RETURN_TRUE;
}

/* The id of a str, bool or int, or UNSEEN for anything else, and for an id from `limit` up. */
static int32_t id_of(const Vocabulary *vocabulary, Py_ssize_t limit, PyObject *cell)
{
    char digits[24];
    const char *key = NULL;
    Py_ssize_t size = 0;
    if (PyUnicode_CheckExact(cell)) {
        key = PyUnicode_AsUTF8AndSize(cell, &size);
    } else if (PyBool_Check(cell)) {
        key = cell == Py_True ? "true" : "false";
        size = (Py_ssize_t)strlen(key);
    } else if (PyLong_CheckExact(cell)) {
        size = snprintf(digits, sizeof digits, "%lld", PyLong_AsLongLong(cell));
        key = PyErr_Occurred() ? NULL : digits;
    }
    if (!key || vocabulary->users < 0) {
        PyErr_Clear();
        return UNSEEN;
    }
    int32_t id = vocabulary_find(vocabulary, (Span){(const uint8_t *)key, (size_t)size});
    return id < limit ? id : UNSEEN;
}

static double pooled_rate(const double *counts, const double *totals, Py_ssize_t n_classes)
{
    double with_value = 0, all = 0;
    for (Py_ssize_t c = 0; c < n_classes; c++) {
        with_value += counts[c];
        all += totals[c];
    }
    return with_value / all;
}

/* formulas.m_estimate straight from the counts, so that learning a row leaves nothing to rebuild.
 */
static double term_of(double weight, double n_c, double n, double m, double p)
{
    return weight * log(n > 0 ? (n_c + m * p) / (n + m) : p);
}

/* kinds.estimates.lift. The value's frequency is left out, since Bayes' rule cancels it. */
static double lift_term(double weight, double n_c, double n, double m, double share)
{
    return share > 0 ? weight * log((n_c + m * share) / (n + m) / share) : 0;
}

static double sum_of(const double *counts, Py_ssize_t n_classes)
{
    double sum = 0;
    for (Py_ssize_t c = 0; c < n_classes; c++)
        sum += counts[c];
    return sum;
}

/* k is the number of values under a uniform p, 0 for "pooled" and -1 for "classes". */
static void score_value(const Entry *entry, int32_t id, double *scores, Py_ssize_t n_classes)
{
    const double *counts = (const double *)entry->table.data + id * n_classes;
    const double *totals = entry->sizes.data;
    if (entry->k < 0) {
        double n = sum_of(counts, n_classes), all = sum_of(totals, n_classes);
        for (Py_ssize_t c = 0; c < n_classes; c++)
            scores[c] += lift_term(entry->weight, counts[c], n, entry->m, totals[c] / all);
        return;
    }
    double p = entry->k == 0 ? pooled_rate(counts, totals, n_classes) : 1 / entry->k;
    for (Py_ssize_t c = 0; c < n_classes; c++)
        scores[c] += term_of(entry->weight, counts[c], totals[c], entry->m, p);
}

static const double *soft_bin_terms(const Entry *entry, double x, Py_ssize_t n_classes)
{
    SoftBins *soft = entry->soft;
    Py_ssize_t bin = soft_bin_of(soft, x);
    double *terms = soft->terms + bin * n_classes;
    if (!soft->scored[bin]) {
        share_into(soft, bin, terms);
        double k = (double)soft->n_bins, m = entry->m < 0 ? k : entry->m;
        double p = entry->k == 0 ? pooled_rate(terms, soft->totals, n_classes) : 1 / k;
        double n = sum_of(terms, n_classes), weight = entry->weight;
        for (Py_ssize_t c = 0; c < n_classes; c++)
            terms[c] = entry->k < 0 ? lift_term(weight, terms[c], n, m, soft->rows[c] / soft->total)
                                    : term_of(weight, terms[c], soft->totals[c], m, p);
        if (soft->gaussian)
            blend_normal_curves(soft, bin, weight, terms);
        soft->scored[bin] = true;
    }
    return terms;
}

/* Read a float or int, or give false for anything else. */
static bool number_of(PyObject *cell, double *x)
{
    if (!PyFloat_Check(cell) && !PyLong_CheckExact(cell))
        return false;
    *x = PyFloat_AsDouble(cell);
    if (*x == -1 && PyErr_Occurred()) {
        PyErr_Clear();
        return false;
    }
    return true;
}

static bool score_cell(const Entry *entry, PyObject *cell, double *scores, Py_ssize_t n_classes)
{
    if (entry->shape == VALUES) {
        int32_t id = id_of(entry->vocabulary, entry->table.rows, cell);
        if (id >= 0)
            score_value(entry, id, scores, n_classes);
        return id >= 0;
    }
    double x;
    if (!number_of(cell, &x))
        return false;
    const double *terms = entry->table.data;
    if (entry->shape == GAUSSIAN) {
        gaussian_row(scores, x, terms, n_classes, entry->low, entry->high);
        return true;
    }
    if (entry->shape == SOFT_BINS)
        terms = soft_bin_terms(entry, x, n_classes);
    else
        terms += bin_of(x, entry->vector.data, entry->vector.rows) * n_classes;
    for (Py_ssize_t c = 0; c < n_classes; c++)
        scores[c] += terms[c];
    return true;
}

static bool count_cell(const Entry *entry, PyObject *cell, Py_ssize_t c)
{
    double x;
    if (entry->shape == SOFT_BINS)
        return number_of(cell, &x) && count_in_grid(entry->soft, x, c);
    if (entry->shape != VALUES)
        return false;
    int32_t id = id_of(entry->vocabulary, entry->table.rows, cell);
    if (id >= 0) {
        ((double *)entry->table.data)[id * entry->table.columns + c] += 1;
        ((double *)entry->vector.data)[c] += 1;
    }
    return id >= 0;
}

static bool is_missing(PyObject *cell)
{
    if (PyUnicode_CheckExact(cell)) /* The commonest cell, and the quickest test. */
        return false;
    return cell == Py_None || (PyFloat_Check(cell) && isnan(PyFloat_AsDouble(cell)));
}

/* Find a row's index on each side of a pair, or give false if a cell is not plain and known. */
static bool find_in_pair(PairEntry pair, PyObject *row, Py_ssize_t at[2])
{
    for (int i = 0; i < 2; i++) {
        PairColumn column = pair.columns[i];
        PyObject *cell = PyDict_GetItemWithError(row, column.name);
        double x;
        if (!cell)
            return false;
        if (is_missing(cell))
            at[i] = 0;
        else if (column.vocabulary)
            at[i] = 1 + id_of(column.vocabulary, pair.cells->sides[i].n - 1, cell);
        else
            at[i] = number_of(cell, &x) ? 1 + bin_of(x, column.edges.data, column.edges.rows) : -1;
        if (at[i] < 0)
            return false;
    }
    return true;
}

/* Score the row if `scores` is given, and otherwise count it. Returns the names of the columns
 * that are left over, and the keys of the pairs. */
static PyObject *score_or_count(RowPlan *self, PyObject *row, double *scores, Py_ssize_t c)
{
    PyObject *rest = PyList_New(0);
    for (Py_ssize_t i = 0; rest && i < n_entries(self); i++) {
        /* A look-up can run Python code, so the entry is read only afterwards. */
        PyObject *cell = PyDict_GetItemWithError(row, ((Entry *)self->entries.data)[i].name);
        Entry entry = ((const Entry *)self->entries.data)[i];
        bool done;
        if (!cell) /* An absent key may be a mistyped one, which Python looks into. */
            done = false;
        else if (is_missing(cell))
            done = entry.skip_missing;
        else if (scores)
            done = score_cell(&entry, cell, scores, self->n_classes);
        else
            done = count_cell(&entry, cell, c);
        if (!done && (PyErr_Occurred() || PyList_Append(rest, entry.name) < 0))
            Py_CLEAR(rest);
    }
    for (Py_ssize_t i = 0; rest && i < n_pairs(self); i++) {
        PairEntry pair = ((const PairEntry *)self->pairs.data)[i];
        Py_ssize_t at[2];
        if (!find_in_pair(pair, row, at)) {
            if (PyErr_Occurred() || PyList_Append(rest, pair.key) < 0)
                Py_CLEAR(rest);
        } else if (scores) {
            pair_score(pair.cells, at, pair.weight, scores);
        } else {
            pair.cells->counts[(at[0] * pair.cells->sides[1].n + at[1]) * self->n_classes + c] += 1;
            pair_add_to_margins(pair.cells, at, c, 1);
        }
    }
    return rest;
}

static PyObject *plan_has_cells(RowPlan *self, PyObject *args)
{
    PyObject *row;
    if (!PyArg_ParseTuple(args, "O!", &PyDict_Type, &row))
        return NULL;
    Py_ssize_t at[2];
    for (Py_ssize_t i = 0; i < n_pairs(self); i++)
        if (!find_in_pair(((const PairEntry *)self->pairs.data)[i], row, at))
            return PyErr_Occurred() ? NULL : Py_NewRef(Py_False);
    Py_RETURN_TRUE;
}

static PyObject *plan_score(RowPlan *self, PyObject *args)
{
    PyObject *row, *object;
    if (!PyArg_ParseTuple(args, "O!O", &PyDict_Type, &row, &object))
        return NULL;
    Buffers buffers = {0};
    Array scores = borrow(&buffers, object, 'd', WRITABLE);
    bool fits = require(&buffers, scores.rows == self->n_classes && scores.rows > 0);
    return finish_call(&buffers, OK, fits ? score_or_count(self, row, scores.data, 0) : NULL);
}

static PyObject *plan_count(RowPlan *self, PyObject *args)
{
    PyObject *row;
    Py_ssize_t c;
    if (!PyArg_ParseTuple(args, "O!n", &PyDict_Type, &row, &c))
        return NULL;
    return c < 0 || c >= self->n_classes ? fail(OUT_OF_RANGE) : score_or_count(self, row, NULL, c);
}

static PyObject *plan_probabilities(RowPlan *self, PyObject *object)
{
    Buffers buffers = {0};
    Array scores = borrow(&buffers, object, 'd', WRITABLE);
    PyObject *result = require(&buffers, scores.rows == self->n_classes) ? PyDict_New() : NULL;
    if (result)
        softmax_rows(scores.data, 1, scores.rows);
    for (Py_ssize_t c = 0; result && c < self->n_classes; c++) {
        PyObject *p = PyFloat_FromDouble(((double *)scores.data)[c]);
        if (!p || PyDict_SetItem(result, PyTuple_GetItem(self->classes, c), p) < 0)
            Py_CLEAR(result);
        Py_XDECREF(p);
    }
    return finish_call(&buffers, OK, result);
}

static PyObject *plan_new(PyTypeObject *type, PyObject *args, PyObject *keywords)
{
    PyObject *classes;
    if (!PyArg_ParseTuple(args, "O!", &PyTuple_Type, &classes))
        return NULL;
    RowPlan *self = (RowPlan *)PyType_GenericAlloc(type, 0);
    if (self) {
        self->classes = Py_NewRef(classes);
        self->n_classes = PyTuple_Size(classes);
    }
    return (PyObject *)self;
}

static void plan_free(RowPlan *self)
{
    PyTypeObject *type = Py_TYPE((PyObject *)self);
    for (Py_ssize_t i = 0; i < n_entries(self); i++)
        release((Entry *)self->entries.data + i);
    for (Py_ssize_t i = 0; i < n_pairs(self); i++)
        release_pair((PairEntry *)self->pairs.data + i);
    free(self->entries.data);
    free(self->pairs.data);
    Py_DECREF(self->classes);
    PyObject_Free(self);
    Py_DECREF(type);
}

static PyMethodDef methods[] = {
    {"values", (PyCFunction)plan_values, METH_VARARGS, NULL},
    {"soft_bins", (PyCFunction)plan_soft_bins, METH_VARARGS, NULL},
    {"bins", (PyCFunction)plan_bins, METH_VARARGS, NULL},
    {"gaussian", (PyCFunction)plan_gaussian, METH_VARARGS, NULL},
    {"pair", (PyCFunction)plan_pair, METH_VARARGS, NULL},
    {"has_cells", (PyCFunction)plan_has_cells, METH_VARARGS, NULL},
    {"score", (PyCFunction)plan_score, METH_VARARGS, NULL},
    {"count", (PyCFunction)plan_count, METH_VARARGS, NULL},
    {"probabilities", (PyCFunction)plan_probabilities, METH_O, NULL},
    {NULL, NULL, 0, NULL},
};
static PyType_Slot slots[] = {
    {Py_tp_new, plan_new},
    {Py_tp_dealloc, plan_free},
    {Py_tp_methods, methods},
    {0, NULL},
};
PyType_Spec row_plan_spec = {"tallybayes.kernel.RowPlan", sizeof(RowPlan), 0, Py_TPFLAGS_DEFAULT,
                             slots};
