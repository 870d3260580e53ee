/* Times the monitor `gate` that `wai build` wrote, over a table whose columns are the time and then
 * the fields of `cmd`. It reads each row from memory and each verdict as `engine each` does. */
#define _POSIX_C_SOURCE 200809L
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "gate.h"

enum { PASSES = 5, FIELDS = sizeof(gate_cmd_t) / sizeof(double) };

struct row {
    int64_t time;
    gate_cmd_t cmd;
};

struct tally {
    uint64_t count, sum;
};

static void take(void *user, const wai_verdict *verdict) {
    struct tally *tally = user;
    if (verdict->kind != WAI_ACTION) return;
    tally->count += verdict->action_class == WAI_UNPERMISSIBLE;
    tally->sum += wai_failures(verdict, 0);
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
    double *cells = malloc((1 + FIELDS) * count * sizeof *cells);
    struct row *rows = malloc(count * sizeof *rows);
    if (!cells || !rows || fscanf(table, "%*[^\n]") == EOF || fgetc(table) != '\n' ||
        fread(cells, (1 + FIELDS) * sizeof *cells, count, table) != count)
        return fputs("the table cannot be read\n", stderr), 2;
    for (size_t row = 0; row < count; row++) {
        double fields[FIELDS];
        for (size_t field = 0; field < FIELDS; field++) fields[field] = cells[(1 + field) * count + row];
        rows[row].time = (int64_t)cells[row];
        memcpy(&rows[row].cmd, fields, sizeof fields);
    }

    static gate_monitor monitor;
    for (int pass = 0; pass < PASSES; pass++) {
        struct tally tally = {0, 0};
        gate_init(&monitor, take, &tally);
        double before = cpu_seconds();
        for (size_t row = 0; row < count; row++)
            if (gate_on_cmd(&monitor, rows[row].time, &rows[row].cmd) != WAI_OK) return 2;
        printf("%.9f %lu %lu\n", cpu_seconds() - before, tally.count, tally.sum);
    }
}
