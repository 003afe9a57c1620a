/* The firmware's core on a computer: each six numbers on standard input become one line.
 *
 *     cc -std=c99 -I airquilt_board host/main.c airquilt_board/airquilt_line.c -o board
 *     echo 21.4 48 350 nan 0.4 18 | ./board
 */
#include <stdio.h>

#include "airquilt_line.h"

int main(void) {
    airquilt_reading air;
    char line[AIRQUILT_LINE_SIZE];
    int scanned;
    while ((scanned = scanf("%f %f %f %f %f %f", &air.temperature_c, &air.humidity_pct, &air.light_lx,
                            &air.noise_dba, &air.co_ppm, &air.no2_ppb)) == 6) {
        airquilt_format(line, sizeof line, &air);
        fputs(line, stdout);
        fflush(stdout);
    }
    if (scanned != EOF) {
        fputs("give six numbers: temperature, humidity, light, noise, CO in ppm and NO2 in ppb\n", stderr);
        return 1;
    }
    return 0;
}
