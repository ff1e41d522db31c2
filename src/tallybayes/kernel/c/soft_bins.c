/* A numeric column's soft bins, drawn straight from its grid for one row at a time.
 *
 * Every row that is learnt moves all the bins' ranks, so they must be drawn again. This follows
 * `quantile_bins` and `sharing`, but shares counts only into the bin that is asked for. */
#include "kernel.h"

#define NARROWEST 1e-9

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

/* Group the cells into bins of about equal weight, and leave each bin's rank in `positions`.
 * The counts are whole, so a bin's are exactly the difference of two running sums. */
INLINE void group_cells(Py_ssize_t n_classes, SoftBins *self)
{
    Py_ssize_t most = self->most_bins, n_cells = self->n_cells, n = 0, quantile = -1;
    Py_ssize_t *restrict first_cells = self->first_cells;
    double *restrict weights_before = self->scratch, *restrict bin_counts = self->counts;
    double in_registers[8], *restrict sums = n_classes <= 8 ? in_registers : self->totals;
    double before = 0, total = self->total;
    for (Py_ssize_t c = 0; c < n_classes; c++)
        sums[c] = 0;
    for (Py_ssize_t cell = 0; cell < n_cells; cell++) {
        const double *counts = self->cell_counts + cell * n_classes;
        /* Where a bin starts cannot be predicted, so every cell is written as the next start. */
        first_cells[n] = cell;
        weights_before[n] = before;
        double weight = 0;
        for (Py_ssize_t c = 0; c < n_classes; c++) {
            bin_counts[n * n_classes + c] = sums[c];
            sums[c] += counts[c];
            weight += counts[c];
        }
        Py_ssize_t its = cell;
        if (n_cells > most) {
            double scaled = (before + weight / 2) / total * (double)most;
            its = scaled > 0 && scaled < (double)most ? (Py_ssize_t)scaled : most - 1;
        }
        n += its > quantile;
        quantile = its > quantile ? its : quantile;
        before += weight;
    }
    weights_before[n] = before;
    for (Py_ssize_t c = 0; c < n_classes; c++)
        bin_counts[n * n_classes + c] = sums[c];
    for (Py_ssize_t i = 0; i < n * n_classes; i++)
        bin_counts[i] = bin_counts[i + n_classes] - bin_counts[i];
    for (Py_ssize_t bin = 0; bin < n; bin++)
        self->positions[bin] = (weights_before[bin] + weights_before[bin + 1]) / 2;
    self->n_bins = n;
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
    double *restrict positions = self->positions, total = self->total;
    for (int i = 0; i < n; i++)
        positions[i] = (positions[i] / total + (i + 0.5) / (double)n) / scale;
    memset(self->scored, 0, (size_t)n * sizeof(bool));
    double *masses = self->scratch;
    sum_shares(self->positions, n, masses, self->scratch + n);
    BY_CLASSES(self->n_classes, sum_totals, self, masses)
}

Py_ssize_t soft_bin_of(SoftBins *self, double x)
{
    if (!self->n_bins)
        draw(self);
    Py_ssize_t low = 0;
    for (Py_ssize_t n = self->n_bins; n > 1; n -= n / 2)
        low += edge_before(self, self->first_cells[low + n / 2]) <= x ? n / 2 : 0;
    return low;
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
    size_t n_scratch = n + sum_shares_scratch(n);
    size_t n_doubles = n + n_scratch + (2 * n + 2) * n_classes;
    SoftBins *self = malloc(sizeof(SoftBins) + n_doubles * sizeof(double) +
                            (n + 1) * sizeof(Py_ssize_t) + n * sizeof(bool));
    if (!self)
        return NULL;
    *self = given;
    self->n_bins = 0;
    self->positions = (double *)(self + 1);
    self->scratch = self->positions + n;
    self->counts = self->scratch + n_scratch;
    self->terms = self->counts + (n + 1) * n_classes;
    self->totals = self->terms + n * n_classes;
    self->first_cells = (Py_ssize_t *)(self->totals + n_classes);
    self->scored = (bool *)(self->first_cells + n + 1);
    return self;
}
