// A board for airquilt's `json` driver. Fill in the places marked YOUR SENSOR.
// A function that returns NAN leaves its quantity out, so nothing made up is ever sent.

#include "airquilt_line.h"

const unsigned long BAUD = 115200;
const unsigned long EVERY_MS = 1000;

void startSensors() {
  // YOUR SENSOR: Wire.begin(), sht.begin() and the like.
}

float readTemperatureC() {
  return NAN;  // YOUR SENSOR: such as sht.readTemperature()
}

float readHumidityPercent() {
  return NAN;  // YOUR SENSOR: such as sht.readHumidity()
}

float readLightLux() {
  return NAN;  // YOUR SENSOR: such as bh1750.readLightLevel()
}

float readNoiseDba() {
  return NAN;  // YOUR SENSOR: the A-weighted level since the last call
}

// Return NAN while a gas sensor warms up. A resistance or a voltage is not a concentration:
// send it as "co_raw (kOhm)" with airquilt_format_fields().
float readCoPpm() {
  return NAN;  // YOUR SENSOR
}

float readNo2Ppb() {
  return NAN;  // YOUR SENSOR
}

void setup() {
  Serial.begin(BAUD);
  startSensors();
}

void loop() {
  static unsigned long lastMs = 0;
  if (millis() - lastMs < EVERY_MS) {  // The subtraction is right when millis() wraps, too.
    return;
  }
  lastMs = millis();

  const airquilt_reading reading = {
    readTemperatureC(), readHumidityPercent(), readLightLux(), readNoiseDba(), readCoPpm(), readNo2Ppb(),
  };
  char line[AIRQUILT_LINE_SIZE];
  airquilt_format(line, sizeof line, &reading);
  Serial.print(line);
}
