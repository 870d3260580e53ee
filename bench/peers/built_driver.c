/* Times one call from C for each row of a table: to the monitor `rules` that `wai build` wrote, or
 * to a hand-written function. `fields.h` says which, and how a row's cells make its fields. */
#define _POSIX_C_SOURCE 200809L
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "fields.h"

enum { PASSES = 5 };

struct row {
    int64_t time;
    FIELDS fields;
};

struct tally {
    uint64_t count, sum;
};

static void add_action(struct tally *tally, bool is_unpermissible, uint64_t failures) {
    tally->count += is_unpermissible;
    tally->sum += failures;
}

static void take(void *user, const wai_verdict *verdict) {
    struct tally *tally = user;
    if (verdict->kind == WAI_ACTION)
        add_action(tally, verdict->action_class == WAI_UNPERMISSIBLE, wai_failures(verdict, 0));
    else if (verdict->kind == WAI_CHECK && verdict->status == WAI_VIOLATED)
        tally->count++, tally->sum += (uint64_t)verdict->step;
}

static rules_monitor monitor;

__attribute__((noinline)) static struct tally pass(const struct row *rows, size_t count) {
    static struct tally handled;
    struct tally own = {0, 0};
    handled = own;
    rules_init(&monitor, take, &handled);
    for (const struct row *row = rows; row < rows + count; row++) {
#if defined(HANDWRITTEN)
        const uint64_t failures = HANDWRITTEN(&row->fields);
        add_action(&own, failures != 0, failures);
#elif defined(JUDGE)
        const wai_decision decision = JUDGE(&monitor, row->time, &row->fields);
        if (decision.result != WAI_OK) exit(2);
        if (decision.is_lone) add_action(&own, !decision.passes, decision.failures);
#else
        if (ON(&monitor, row->time, &row->fields) != WAI_OK) exit(2);
#endif
    }
    own.count += handled.count, own.sum += handled.sum;
    return own;
}

static double cpu_seconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

int main(int argc, char **argv) {
    FILE *table = argc == 3 ? fopen(argv[1], "rb") : NULL;
    if (!table) return fputs("usage: MONITOR TABLE ROWS\n", stderr), 2;
    size_t count = strtoul(argv[2], NULL, 10);
    double *cells = malloc(COLUMNS * count * sizeof *cells);
    struct row *rows = malloc(count * sizeof *rows);
    if (!cells || !rows || fscanf(table, "%*[^\n]") == EOF || fgetc(table) != '\n' ||
        fread(cells, COLUMNS * sizeof *cells, count, table) != count)
        return fputs("the table cannot be read\n", stderr), 2;
#define CELL(column) cells[(column) * count + row]
    for (size_t row = 0; row < count; row++) rows[row] = (struct row){(int64_t)CELL(0), {OF_CELLS}};

    for (int index = 0; index < PASSES; index++) {
        double before = cpu_seconds();
        struct tally tally = pass(rows, count);
        printf("%.9f %lu %lu\n", cpu_seconds() - before, tally.count, tally.sum);
    }
}
