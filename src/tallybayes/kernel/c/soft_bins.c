/* A numeric column's soft bins, drawn straight from its grid for one row at a time.
 *
 * Every row that is learnt moves all the bins' ranks, so they must be drawn again. This follows
 * `quantile_bins` and bin_sharing.py, but shares counts only into the bin that is asked for. */
#include "kernel.h"

#define PROBIT_MARGIN 0.01
#define PROBIT_SCALE 3.3
#define EXTREME_RANK 1e-12
#define LEAST_SPREAD 1e-9
#define LEAST_VARIANCE 0.01
#define LEAST_LOG (-600)

/* The normal quantile: a guess to three decimals (Abramowitz and Stegun, 26.2.23), and two steps
 * of Halley's method, each of which triples them. */
static double probit(double rank)
{
    double tail = rank < 0.5 ? rank : 1 - rank, t = sqrt(-2 * log(tail));
    double x = t - (2.515517 + t * (0.802853 + t * 0.010328)) /
                       (1 + t * (1.432788 + t * (0.189269 + t * 0.001308)));
    for (int i = 0; i < 2; i++) {
        double density = exp(-x * x / 2) / sqrt(2 * Py_MATH_PI);
        double step = (erfc(x / sqrt(2)) / 2 - tail) / density;
        x += step / (1 - x * step / 2);
    }
    return rank < 0.5 ? -x : x;
}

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
        self->rows[c] = bin_counts[n * n_classes + c] = sums[c];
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

/* `normal_scores` and the curves of `normal_logs`, from what `group_cells` has just left. */
static void fit_normal_curves(SoftBins *self)
{
    const double *weights_before = self->scratch;
    double *x = self->normal_scores, mean = 0, squares = 0;
    for (Py_ssize_t i = 0; i < self->n_bins; i++) {
        double rank = self->positions[i] / self->total;
        x[i] = probit(fmin(fmax(rank, EXTREME_RANK), 1 - EXTREME_RANK));
        mean += (weights_before[i + 1] - weights_before[i]) * x[i] / self->total;
    }
    for (Py_ssize_t i = 0; i < self->n_bins; i++)
        squares += (weights_before[i + 1] - weights_before[i]) * (x[i] - mean) * (x[i] - mean);
    double spread = sqrt(squares / self->total), within = spread > LEAST_SPREAD ? self->total : 0;
    for (Py_ssize_t i = 0; i < self->n_bins; i++)
        x[i] = spread > LEAST_SPREAD ? (x[i] - mean) / spread : 0;
    for (Py_ssize_t c = 0; c < self->n_classes; c++) {
        double sum = 0;
        for (Py_ssize_t i = 0; i < self->n_bins; i++)
            sum += x[i] * self->counts[i * self->n_classes + c];
        self->means[c] = sum / (self->rows[c] + 1);
        within -= sum * self->means[c];
    }
    self->variance = fmax((within + 1) / (self->total + 1), LEAST_VARIANCE);
}

static double normal_log(const SoftBins *self, Py_ssize_t bin, Py_ssize_t c)
{
    return self->means[c] * (self->normal_scores[bin] - self->means[c] / 2) / self->variance;
}

/* Up to a constant, which Bayes' rule cancels. */
void blend_normal_curves(const SoftBins *self, Py_ssize_t bin, double weight, double *terms)
{
    double best = -INFINITY, share = self->gaussian;
    for (Py_ssize_t c = 0; c < self->n_classes; c++)
        best = fmax(best, normal_log(self, bin, c));
    for (Py_ssize_t c = 0; c < self->n_classes; c++) {
        double normal = fmax(normal_log(self, bin, c) - best, LEAST_LOG);
        terms[c] = (1 - share) * terms[c] + share * weight * normal;
    }
}

VECTORISED static void draw(SoftBins *self)
{
    BY_CLASSES(self->n_classes, group_cells, self)
    if (self->gaussian)
        fit_normal_curves(self);
    Py_ssize_t n = self->n_bins;
    double width = self->smoothing;
    if (width < 0)
        width = n > 2 ? 1 / sqrt(self->total) : 0;
    /* At the narrowest width no bin reaches another, which is what a width of zero means. */
    double scale = width > NARROWEST ? width : NARROWEST;
    double *restrict positions = self->positions, total = self->total;
    for (int i = 0; i < n; i++)
        positions[i] = (positions[i] / total + (i + 0.5) / (double)n) / 2;
    for (int i = 0; self->probit && i < n; i++) {
        double rank = PROBIT_MARGIN + (1 - 2 * PROBIT_MARGIN) * positions[i];
        positions[i] = probit(rank) / PROBIT_SCALE;
    }
    for (int i = 0; i < n; i++)
        positions[i] /= scale;
    memset(self->scored, 0, (size_t)n * sizeof(bool));
    if (!self->sums_totals)
        return;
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
    size_t n_doubles = 2 * n + n_scratch + (2 * n + 4) * n_classes;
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
    self->rows = self->totals + n_classes;
    self->means = self->rows + n_classes;
    self->normal_scores = self->means + n_classes;
    self->first_cells = (Py_ssize_t *)(self->normal_scores + n);
    self->scored = (bool *)(self->first_cells + n + 1);
    return self;
}
