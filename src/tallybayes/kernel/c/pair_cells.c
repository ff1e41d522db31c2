/* A pair's term for one cell, straight from its counts, so that learning rebuilds no table.
 *
 * This follows `side_kernel` and `PairEstimate`. Index 0 of each side is for a missing value. */
#include "kernel.h"

void pair_add_to_margins(PairCells *self, const Py_ssize_t at[2], Py_ssize_t c, double amount)
{
    bool is_skipped = self->skips_missing && (at[0] == 0 || at[1] == 0);
    for (int i = 0; i < 2; i++) {
        self->sides[i].rows[at[i]] += amount;
        self->sides[i].placed = false;
        if (!is_skipped)
            self->sides[i].counts[at[i] * self->n_classes + c] += amount;
    }
    if (!is_skipped)
        self->totals[c] += amount;
}

PairCells *pair_cells_new(PairCells given)
{
    size_t n_classes = (size_t)given.n_classes;
    size_t n_indices = (size_t)given.sides[0].n + (size_t)given.sides[1].n;
    size_t n_doubles = n_classes + n_indices * (n_classes + 3);
    PairCells *self = calloc(1, sizeof(PairCells) + n_doubles * sizeof(double));
    if (!self)
        return NULL;
    *self = given;
    self->totals = (double *)(self + 1);
    double *room = self->totals + n_classes;
    for (PairSide *side = self->sides; side < self->sides + 2; side++) {
        side->rows = room;
        side->positions = side->rows + side->n;
        side->shares = side->positions + side->n;
        side->counts = side->shares + side->n;
        room = side->counts + side->n * self->n_classes;
    }
    const double *count = self->counts;
    Py_ssize_t at[2];
    for (at[0] = 0; at[0] < self->sides[0].n; at[0]++)
        for (at[1] = 0; at[1] < self->sides[1].n; at[1]++)
            for (Py_ssize_t c = 0; c < self->n_classes; c++)
                pair_add_to_margins(self, at, c, *count++);
    return self;
}

/* Give each bin its position, in widths of the kernel. False if the side has no rows. */
static bool place(PairSide *side)
{
    double total = 0, before = 0, n_bins = (double)(side->n - 1);
    for (Py_ssize_t i = 1; i < side->n; i++)
        total += side->rows[i];
    double scale = 2 * (side->smoothing > NARROWEST ? side->smoothing : NARROWEST);
    for (Py_ssize_t i = 1; total > 0 && i < side->n; i++) {
        side->positions[i] = ((before + side->rows[i] / 2) / total + (i - 0.5) / n_bins) / scale;
        before += side->rows[i];
    }
    return total > 0;
}

/* The indices from `first` to before `end` are those that share their counts with one. */
typedef struct {
    Py_ssize_t first, end;
} Reach;

VECTORISED static Reach find_shares(PairSide *side, Py_ssize_t at)
{
    Reach reach = {at, at + 1};
    double *restrict shares = side->shares;
    shares[at] = 1;
    if (!side->smoothing || side->n <= 3 || at == 0)
        return reach;
    if (!side->placed && !(side->placed = place(side)))
        return reach;
    const double *restrict positions = side->positions, here = positions[at];
    double furthest = sqrt(NEGLIGIBLE_SQUARE);
    while (reach.first > 1 && here - positions[reach.first - 1] < furthest)
        reach.first--;
    while (reach.end < side->n && positions[reach.end] - here < furthest)
        reach.end++;
    for (Py_ssize_t i = reach.first; i < reach.end; i++)
        shares[i] = exp_negative(-0.5 * (positions[i] - here) * (positions[i] - here));
    return reach;
}

/* The sum of one class's counts within reach, each times its share. */
INLINE double shared(const double *counts, Py_ssize_t n_classes, const double *shares, Reach reach)
{
    double sum = 0;
    for (Py_ssize_t i = reach.first; i < reach.end; i++)
        sum += shares[i] * counts[i * n_classes];
    return sum;
}

void pair_score(PairCells *self, const Py_ssize_t at[2], double weight, double *scores)
{
    if (self->skips_missing && (at[0] == 0 || at[1] == 0))
        return;
    PairSide *first = self->sides, *second = self->sides + 1;
    Reach down = find_shares(first, at[0]), across = find_shares(second, at[1]);
    Py_ssize_t n_classes = self->n_classes;
    for (Py_ssize_t c = 0; c < n_classes; c++) {
        double both = 0, total = self->totals[c];
        for (Py_ssize_t a = down.first; a < down.end; a++) {
            const double *row = self->counts + a * second->n * n_classes + c;
            both += first->shares[a] * shared(row, n_classes, second->shares, across);
        }
        double firsts = shared(first->counts + c, n_classes, first->shares, down);
        double seconds = shared(second->counts + c, n_classes, second->shares, across);
        double expected = firsts * (seconds / (total > 0 ? total : 1));
        scores[c] += weight * log((both + self->alpha) / (expected + self->alpha));
    }
}
