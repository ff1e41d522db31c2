/* Counting one column of a table by class. */
#include "kernel.h"

enum { MAX_CELLS = 1024, CELL_BITS = 14, GROUP = 256 };

INLINE bool has_32_bit_indices(Array table)
{
    return (uint64_t)(table.rows * table.columns) <= UINT32_MAX;
}

/* Missing values fall at random, so adding zero to the first row beats branching. */
VECTORISED static void count_rows(Array table, const int32_t *ids, Labels labels, Py_ssize_t first,
                                  Py_ssize_t n)
{
    const int32_t *classes = labels.classes + first;
    double *counts = table.data, amounts[GROUP];
    uint32_t at[GROUP];
    for (Py_ssize_t i = 0; i < n; i++) {
        uint32_t row = (uint32_t)(ids[i] < 0 ? 0 : ids[i]);
        at[i] = row * (uint32_t)table.columns + (uint32_t)classes[i];
        amounts[i] = ids[i] >= 0;
    }
    for (Py_ssize_t i = 0; labels.weights && i < n; i++)
        amounts[i] *= labels.weights[first + i];
    UNROLLED
    for (Py_ssize_t i = 0; i < n; i++)
        counts[at[i]] += amounts[i];
}

INLINE Py_ssize_t group_size(Py_ssize_t first, Py_ssize_t n_rows)
{
    return n_rows - first < GROUP ? n_rows - first : GROUP;
}

PyObject *renumber(PyObject *module, PyObject *args)
{
    PyObject *o[3];
    if (!PyArg_ParseTuple(args, "OOO", &o[0], &o[1], &o[2]))
        return NULL;
    Buffers buffers = {0};
    Array codes = borrow(&buffers, o[0], 'i', 0);
    Array ids = borrow(&buffers, o[1], 'i', 0);
    Array out = borrow(&buffers, o[2], 'i', WRITABLE);
    if (require(&buffers, out.rows == codes.rows &&
                              all_in_range(codes.data, codes.rows, -ids.rows, ids.rows))) {
        const int32_t *from = codes.data, *table = ids.data;
        int32_t *to = out.data;
        Py_BEGIN_ALLOW_THREADS
        for (Py_ssize_t i = 0; i < codes.rows; i++)
            to[i] = table[from[i] + (from[i] < 0) * ids.rows];
        Py_END_ALLOW_THREADS
    }
    return finish_call(&buffers, OK, NULL);
}

PyObject *count_values(PyObject *module, PyObject *args)
{
    PyObject *o[4];
    if (!PyArg_ParseTuple(args, "OOOO", &o[0], &o[1], &o[2], &o[3]))
        return NULL;
    Buffers buffers = {0};
    Array table = borrow(&buffers, o[0], 'd', WRITABLE | MATRIX);
    Array values = borrow(&buffers, o[1], 'i', 0);
    Labels labels = borrow_labels(&buffers, o[2], o[3], values.rows, table.columns);
    if (require(&buffers, has_32_bit_indices(table) &&
                              all_in_range(values.data, values.rows, UNSEEN, table.rows))) {
        const int32_t *ids = values.data;
        Py_BEGIN_ALLOW_THREADS
        for (Py_ssize_t i = 0; i < values.rows && table.rows; i += GROUP)
            count_rows(table, ids + i, labels, i, group_size(i, values.rows));
        Py_END_ALLOW_THREADS
    }
    return finish_call(&buffers, OK, NULL);
}

/* A hash table of a grid's cells. Entry 0 marks an empty slot, entry 1 is for NaN, and the cell at
 * index j is entry j + 2. */
typedef struct {
    uint16_t slots[1 << CELL_BITS];
    int64_t cells[MAX_CELLS + 2];
    Py_ssize_t n_entries;
} CellTable;

/* Only NaNs have these cells. */
#define NO_CELL INT64_MAX
#define NAN_CELL INT64_MIN

INLINE size_t first_slot(int64_t cell)
{
    return (size_t)((uint64_t)cell * UINT64_C(0x9E3779B97F4A7C15) >> (64 - CELL_BITS));
}

/* The cell's slot, or the empty one for it. */
INLINE uint16_t *cell_slot(CellTable *table, int64_t cell)
{
    size_t i = first_slot(cell);
    while (table->slots[i] && table->cells[table->slots[i]] != cell)
        i = (i + 1) & ((1 << CELL_BITS) - 1);
    return &table->slots[i];
}

INLINE void add_cell(CellTable *table, int64_t cell)
{
    *cell_slot(table, cell) = (uint16_t)table->n_entries;
    table->cells[table->n_entries++] = cell;
}

/* Find each number's index in the grid, or MISSING, adding new cells while there is `room`.
 * Returns how many numbers were done. */
VECTORISED static Py_ssize_t find_cells(CellTable *table, Py_ssize_t room, int shift,
                                        const double *xs, Py_ssize_t n, int32_t *ids)
{
    int64_t cells[GROUP];
    for (Py_ssize_t i = 0; i < n; i++) {
        int64_t cell = cell_of(xs[i], shift), is_nan = -(int64_t)(xs[i] != xs[i]);
        cells[i] = (cell & ~is_nan) | (NAN_CELL & is_nan);
    }
    for (Py_ssize_t i = 0; i < n; i++) {
        uint16_t entry = table->slots[first_slot(cells[i])];
        if (table->cells[entry] != cells[i] && !(entry = *cell_slot(table, cells[i]))) {
            if (table->n_entries == room + 2)
                return i;
            entry = (uint16_t)table->n_entries;
            add_cell(table, cells[i]);
        }
        ids[i] = entry - 2;
    }
    return n;
}

/* Returns how many rows were done, and leaves in `n_cells` how many cells are then in use. */
static Py_ssize_t count_on_grid(Array counts, Array grid, Py_ssize_t *n_cells, int shift,
                                Array values, Labels labels)
{
    int64_t *cells = grid.data;
    CellTable table = {.cells = {NO_CELL}, .n_entries = 1};
    add_cell(&table, NAN_CELL);
    for (Py_ssize_t j = 0; j < *n_cells; j++)
        add_cell(&table, cells[j]);
    Py_ssize_t done = 0;
    for (bool full = false; done < values.rows && !full;) {
        double xs[GROUP];
        int32_t ids[GROUP];
        Py_ssize_t size = group_size(done, values.rows);
        read_group(values, done, size, xs);
        Py_ssize_t found = find_cells(&table, grid.rows, shift, xs, size, ids);
        if (counts.rows)
            count_rows(counts, ids, labels, done, found);
        done += found;
        full = found < size;
    }
    for (; *n_cells < table.n_entries - 2; ++*n_cells)
        cells[*n_cells] = table.cells[*n_cells + 2];
    return done;
}

PyObject *count_cells(PyObject *module, PyObject *args)
{
    PyObject *o[5];
    Py_ssize_t n, done = 0;
    int shift;
    if (!PyArg_ParseTuple(args, "OOniOOO", &o[0], &o[1], &n, &shift, &o[2], &o[3], &o[4]))
        return NULL;
    Buffers buffers = {0};
    Array table = borrow(&buffers, o[0], 'd', WRITABLE | MATRIX);
    Array grid = borrow(&buffers, o[1], 'q', WRITABLE);
    Array values = borrow(&buffers, o[2], 'd', STRIDED);
    Labels labels = borrow_labels(&buffers, o[3], o[4], values.rows, table.columns);
    if (require(&buffers, n >= 0 && n <= grid.rows && grid.rows == table.rows &&
                              grid.rows <= MAX_CELLS && has_32_bit_indices(table) && shift >= 0 &&
                              shift < 64)) {
        Py_BEGIN_ALLOW_THREADS
        done = count_on_grid(table, grid, &n, shift, values, labels);
        Py_END_ALLOW_THREADS
    }
    return finish_call(&buffers, OK, buffers.failed ? NULL : Py_BuildValue("nn", n, done));
}

PyObject *count_moments(PyObject *module, PyObject *args)
{
    PyObject *o[4];
    if (!PyArg_ParseTuple(args, "OOOO", &o[0], &o[1], &o[2], &o[3]))
        return NULL;
    Buffers buffers = {0};
    Array table = borrow(&buffers, o[0], 'd', WRITABLE | MATRIX);
    Array values = borrow(&buffers, o[1], 'd', STRIDED);
    Labels labels = borrow_labels(&buffers, o[2], o[3], values.rows, table.rows);
    if (require(&buffers, table.columns == 4)) {
        Py_BEGIN_ALLOW_THREADS
        for (Py_ssize_t i = 0; i < values.rows; i++) {
            double x = ((const double *)values.data)[i * values.stride];
            if (isnan(x))
                continue;
            double *sums = (double *)table.data + 4 * (Py_ssize_t)labels.classes[i];
            if (sums[0] == 0)
                sums[3] = x;
            double weight = labels.weights ? labels.weights[i] : 1.0;
            double offset = x - sums[3];
            sums[0] += weight;
            sums[1] += weight * offset;
            sums[2] += weight * offset * offset;
        }
        Py_END_ALLOW_THREADS
    }
    return finish_call(&buffers, OK, NULL);
}
