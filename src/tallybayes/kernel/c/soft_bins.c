/* A numeric column's soft bins, drawn straight from its grid for one row at a time.
 *
 * Every row that is learnt moves all the bins' ranks, so they must be drawn again. This follows
 * `quantile_bins` and `sharing`, but shares counts only into the bin that is asked for. */
#include "kernel.h"

#define NARROWEST 1e-9
#define NEGLIGIBLE_SQUARE 80
#define LEAST_EXPONENT -200.0 /* Far beyond the negligible, yet within the range of exp_negative. */

/* The float at one end of a cell, as `grid.bounds` gives it. */
static double end_of(int64_t cell, int shift, bool upper)
{
    int64_t least = cell_of(-INFINITY, 0), most = cell_of(INFINITY, 0);
    uint64_t first = (uint64_t)cell << shift, rest = (UINT64_C(1) << shift) - 1;
    int64_t bits = (int64_t)(upper ? first + rest : first);
    bits = bits < least ? least : bits > most ? most : bits;
    bits ^= bits >> 63 & INT64_MAX;
    double x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

static double edge_before(const SoftBins *self, Py_ssize_t cell)
{
    double below = end_of(self->cells[cell - 1], self->shift, true);
    double above = end_of(self->cells[cell], self->shift, false);
    double middle = below / 2 + above / 2;
    return middle > below ? middle : above;
}

/* Group the cells into bins of about equal weight, and leave each bin's rank in `positions`. */
INLINE void group_cells(Py_ssize_t n_classes, SoftBins *self)
{
    Py_ssize_t most = self->most_bins, n = 0, quantile = -1;
    double *first_cells = self->scratch, *weights_before = self->scratch + most + 1;
    double *restrict bin_counts = self->counts, before = 0, total = self->total;
    memset(bin_counts, 0, (size_t)(most * n_classes) * sizeof(double));
    for (Py_ssize_t cell = 0; cell < self->n_cells; cell++) {
        const double *counts = self->cell_counts + cell * n_classes;
        double weight = 0;
        for (Py_ssize_t c = 0; c < n_classes; c++)
            weight += counts[c];
        Py_ssize_t its = cell;
        if (self->n_cells > most) {
            double scaled = (before + weight / 2) / total * (double)most;
            its = scaled > 0 && scaled < (double)most ? (Py_ssize_t)scaled : most - 1;
        }
        /* Where a bin starts cannot be predicted, so every cell is written as the next start. */
        first_cells[n] = (double)cell;
        weights_before[n] = before;
        n += its > quantile;
        quantile = its > quantile ? its : quantile;
        for (Py_ssize_t c = 0; c < n_classes; c++)
            bin_counts[(n - 1) * n_classes + c] += counts[c];
        before += weight;
    }
    weights_before[n] = before;
    for (Py_ssize_t bin = 0; bin < n; bin++)
        self->positions[bin] = (weights_before[bin] + weights_before[bin + 1]) / 2;
    for (Py_ssize_t bin = 1; bin < n; bin++)
        self->edges[bin - 1] = edge_before(self, (Py_ssize_t)first_cells[bin]);
    self->n_bins = n;
}

/* How much each bin gives to all the bins together. Going by diagonals of the kernel's matrix,
 * and stopping at the first that is negligible, needs no sum across a vector. */
VECTORISED static void sum_shares(const double *restrict positions, Py_ssize_t n,
                                  double *restrict masses, double *restrict shares)
{
    Py_ssize_t reach = 0;
    for (Py_ssize_t i = 0; i < n; i++) {
        masses[i] = 1;
        while (i + reach + 1 < n) {
            double distance = positions[i + reach + 1] - positions[i];
            if (!(distance * distance < NEGLIGIBLE_SQUARE))
                break;
            reach++;
        }
    }
    for (Py_ssize_t offset = 1; offset <= reach; offset++) {
        for (Py_ssize_t i = 0; i < n - offset; i++) {
            double distance = positions[i + offset] - positions[i];
            double exponent = -0.5 * distance * distance;
            shares[i] = exponent > LEAST_EXPONENT ? exponent : LEAST_EXPONENT;
        }
        for (Py_ssize_t i = 0; i < n - offset; i++)
            shares[i] = exp_negative(shares[i]);
        for (Py_ssize_t i = 0; i < n - offset; i++)
            masses[i] += shares[i];
        for (Py_ssize_t i = 0; i < n - offset; i++)
            masses[i + offset] += shares[i];
    }
}

/* The matrix is symmetric, and zero away from its diagonal. */
VECTORISED static void fill_shares(const double *restrict positions, Py_ssize_t n,
                                   double *restrict kernel)
{
    memset(kernel, 0, (size_t)(n * n) * sizeof(double));
    for (Py_ssize_t i = 0; i < n; i++) {
        double *row = kernel + i * n;
        Py_ssize_t end = i;
        for (; end < n; end++) {
            double distance = positions[end] - positions[i];
            if (!(distance * distance < NEGLIGIBLE_SQUARE))
                break;
            row[end] = -0.5 * (distance * distance);
        }
        for (Py_ssize_t j = i; j < end; j++)
            row[j] = exp_negative(row[j]);
        for (Py_ssize_t j = i; j < end; j++)
            kernel[j * n + i] = row[j];
    }
}

PyObject *fill_sharing(PyObject *module, PyObject *args)
{
    PyObject *o[2];
    if (!PyArg_ParseTuple(args, "OO", &o[0], &o[1]))
        return NULL;
    Buffers buffers = {0};
    Array kernel = borrow(&buffers, o[0], 'd', WRITABLE | MATRIX);
    Array positions = borrow(&buffers, o[1], 'd', 0);
    if (require(&buffers, kernel.rows == positions.rows && kernel.columns == positions.rows)) {
        Py_BEGIN_ALLOW_THREADS
        fill_shares(positions.data, positions.rows, kernel.data);
        Py_END_ALLOW_THREADS
    }
    return finish_call(&buffers, OK, NULL);
}

/* Each class's counts, summed over the bins after they are shared. */
INLINE void sum_totals(Py_ssize_t n_classes, SoftBins *self, const double *masses)
{
    double *restrict totals = self->totals;
    memset(totals, 0, (size_t)n_classes * sizeof(double));
    for (Py_ssize_t i = 0; i < self->n_bins; i++)
        for (Py_ssize_t c = 0; c < n_classes; c++)
            totals[c] += masses[i] * self->counts[i * n_classes + c];
}

VECTORISED static void draw(SoftBins *self)
{
    BY_CLASSES(self->n_classes, group_cells, self)
    Py_ssize_t n = self->n_bins;
    double width = self->smoothing;
    if (width < 0)
        width = n > 2 ? 1 / sqrt(self->total) : 0;
    /* At the narrowest width no bin reaches another, which is what a width of zero means. */
    double scale = 2 * (width > NARROWEST ? width : NARROWEST);
    for (Py_ssize_t i = 0; i < n; i++) {
        double rank = self->positions[i] / self->total;
        self->positions[i] = (rank + ((double)i + 0.5) / (double)n) / scale;
        self->scored[i] = false;
    }
    double *masses = self->scratch;
    sum_shares(self->positions, n, masses, self->scratch + n);
    BY_CLASSES(self->n_classes, sum_totals, self, masses)
}

Py_ssize_t soft_bin_of(SoftBins *self, double x)
{
    if (!self->n_bins)
        draw(self);
    return bin_of(x, self->edges, self->n_bins - 1);
}

void share_into(const SoftBins *self, Py_ssize_t bin, double *shared)
{
    memset(shared, 0, (size_t)self->n_classes * sizeof(double));
    for (Py_ssize_t i = 0; i < self->n_bins; i++) {
        double distance = self->positions[i] - self->positions[bin];
        if (distance * distance >= NEGLIGIBLE_SQUARE)
            continue;
        double share = exp(-0.5 * distance * distance);
        for (Py_ssize_t c = 0; c < self->n_classes; c++)
            shared[c] += share * self->counts[i * self->n_classes + c];
    }
}

bool count_in_grid(SoftBins *self, double x, Py_ssize_t c)
{
    int64_t cell = cell_of(x, self->shift);
    Py_ssize_t low = 0;
    for (Py_ssize_t n = self->n_cells; n > 1; n -= n / 2)
        low += self->cells[low + n / 2] <= cell ? n / 2 : 0;
    if (self->cells[low] != cell || self->total + 1 > self->most_rows)
        return false;
    self->cell_counts[low * self->n_classes + c] += 1;
    self->total += 1;
    self->n_bins = 0;
    return true;
}

/* Adding ROUNDER leaves a whole number in a sum's lowest bits, where vectors can add it up. */
VECTORISED bool counts_are_whole(Array counts, double *total)
{
    const double *values = counts.data;
    uint64_t sum = 0, n_whole = 0, n = (uint64_t)(counts.rows * counts.columns);
    for (uint64_t i = 0; i < n; i++) {
        double shifted = values[i] + ROUNDER;
        uint64_t bits;
        memcpy(&bits, &shifted, sizeof bits);
        sum += bits & UINT64_MAX >> 24;
        n_whole += (values[i] >= 0) & (values[i] < 0x1p40) & (shifted - ROUNDER == values[i]);
    }
    *total = (double)sum;
    return n_whole == n && sum > 0;
}

SoftBins *soft_bins_new(SoftBins given)
{
    size_t n = (size_t)given.most_bins, n_classes = (size_t)given.n_classes;
    size_t n_doubles = 4 * n + 2 + 2 * n * n_classes + n_classes;
    SoftBins *self = malloc(sizeof(SoftBins) + n_doubles * sizeof(double) + n * sizeof(bool));
    if (!self)
        return NULL;
    *self = given;
    self->n_bins = 0;
    self->edges = (double *)(self + 1);
    self->positions = self->edges + n;
    self->scratch = self->positions + n;
    self->counts = self->scratch + 2 * (n + 1);
    self->terms = self->counts + n * n_classes;
    self->totals = self->terms + n * n_classes;
    self->scored = (bool *)(self->totals + n_classes);
    return self;
}
