#include "airquilt_line.h"

#include <stdbool.h>

#define MAX_DECIMALS 6
#define MAX_MAGNITUDE 1e9f /* The whole part fits 32 bits. */

typedef struct {
    char *text;
    size_t size;
    size_t length;
    bool failed;
} writer;

static void put(writer *out, char character) {
    if (out->length + 1 < out->size) {
        out->text[out->length++] = character;
    } else {
        out->failed = true;
    }
}

/* `value` in `base`, padded with zeros to `width` digits. */
static void put_digits(writer *out, uint32_t value, uint8_t base, uint8_t width) {
    char digits[10];
    uint8_t count = 0;
    while (value > 0 || count < width) {
        digits[count++] = "0123456789ABCDEF"[value % base];
        value /= base;
    }
    while (count > 0) {
        put(out, digits[--count]);
    }
}

static void put_number(writer *out, float value, uint8_t decimals) {
    float magnitude = value < 0 ? -value : value;
    uint32_t scale = 1;
    for (uint8_t i = 0; i < decimals; i++) {
        scale *= 10;
    }
    /* The fraction is scaled by itself, so that a large value cannot overflow. */
    uint32_t whole = (uint32_t)magnitude;
    uint32_t fraction = (uint32_t)((magnitude - (float)whole) * (float)scale + 0.5f);
    whole += fraction / scale;
    fraction %= scale;
    if (value < 0 && (whole > 0 || fraction > 0)) {
        put(out, '-');
    }
    put_digits(out, whole, 10, 1);
    if (decimals > 0) {
        put(out, '.');
        put_digits(out, fraction, 10, decimals);
    }
}

static void put_key(writer *out, const char *key) {
    put(out, '"');
    for (; *key != '\0'; key++) {
        if (*key == '"' || *key == '\\' || (uint8_t)*key < ' ') {
            out->failed = true;
        }
        put(out, *key);
    }
    put(out, '"');
    put(out, ':');
}

/* CRC-16/CCITT: polynomial 0x1021, starting from 0xFFFF. */
static uint16_t checksum(const char *text, size_t length) {
    uint16_t crc = 0xFFFF;
    for (size_t i = 0; i < length; i++) {
        crc ^= (uint16_t)((unsigned)(uint8_t)text[i] << 8);
        for (uint8_t bit = 0; bit < 8; bit++) {
            crc = (uint16_t)(((unsigned)crc << 1) ^ ((crc & 0x8000u) ? 0x1021u : 0u));
        }
    }
    return crc;
}

size_t airquilt_format_fields(char *line, size_t size, const airquilt_field *fields, size_t count) {
    writer out = {line, size, 0, false};
    put(&out, '{');
    for (size_t i = 0; i < count; i++) {
        const airquilt_field *field = &fields[i];
        if (field->decimals > MAX_DECIMALS) {
            out.failed = true;
        } else if (field->value > -MAX_MAGNITUDE && field->value < MAX_MAGNITUDE) { /* False for NAN. */
            if (out.length > 1) {
                put(&out, ',');
            }
            put_key(&out, field->key);
            put_number(&out, field->value, field->decimals);
        }
    }
    put(&out, '}');

    uint16_t crc = checksum(line, out.length);
    put(&out, '*');
    put_digits(&out, crc, 16, 4);
    put(&out, '\r');
    put(&out, '\n');

    size_t length = out.failed ? 0 : out.length;
    if (size > 0) {
        line[length] = '\0';
    }
    return length;
}

size_t airquilt_format(char *line, size_t size, const airquilt_reading *reading) {
    const airquilt_field fields[] = {
        {"temperature", reading->temperature_c, 2},
        {"humidity", reading->humidity_pct, 2},
        {"light", reading->light_lx, 1},
        {"noise", reading->noise_dba, 1},
        {"co_ppm", reading->co_ppm, 3},
        {"no2_ppb", reading->no2_ppb, 1},
    };
    return airquilt_format_fields(line, size, fields, sizeof fields / sizeof fields[0]);
}
