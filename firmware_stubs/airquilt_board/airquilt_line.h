/* Formats the line that airquilt's `json` driver reads:
 *
 *     {"temperature":21.40,"no2_ppb":18.0}*CRC CR LF
 *
 * C99, with no heap and no printf, whose AVR version cannot print floats.
 */
#ifndef AIRQUILT_LINE_H
#define AIRQUILT_LINE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Room for any `airquilt_reading`. */
#define AIRQUILT_LINE_SIZE 176

/* Set what the board lacks, or failed to read, to NAN: it is left out of the line. */
typedef struct {
    float temperature_c;
    float humidity_pct;
    float light_lx;
    float noise_dba;
    float co_ppm;
    float no2_ppb;
} airquilt_reading;

/* Any other number, such as {"pm25", 12.5f, 1} or {"co_raw (kOhm)", 94.67f, 2}. */
typedef struct {
    const char *key; /* Without quotes, backslashes or control characters. */
    float value;     /* Left out unless it lies between -1e9 and 1e9. */
    uint8_t decimals; /* At most 6. */
} airquilt_field;

/* Both write a NUL-terminated line and return its length. If it does not fit in `size` bytes,
 * or a field breaks the rules above, they leave an empty string and return 0. */
size_t airquilt_format(char *line, size_t size, const airquilt_reading *reading);
size_t airquilt_format_fields(char *line, size_t size, const airquilt_field *fields, size_t count);

#ifdef __cplusplus
}
#endif

#endif
