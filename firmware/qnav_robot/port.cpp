#include "port.h"

#include <avr/eeprom.h>

#include "config.h"
#include "frames.h"

namespace port {

void begin() {
  pinMode(GREETED_LED_PIN, OUTPUT);
  Serial.begin(BAUD);
}

void send(const void *body, uint8_t length) {
  if (Serial.availableForWrite() < length + FRAME_TAIL) return;
  const uint8_t *bytes = static_cast<const uint8_t *>(body);
  uint8_t tail[FRAME_TAIL];
  frames::write_tail(bytes, length, tail);
  Serial.write(bytes, length);
  Serial.write(tail, FRAME_TAIL);
}

uint16_t new_token() {
  // A brown-out wipes the RAM, so the count is in the EEPROM. It is written at the first greeting and not at
  // the boot, so a board that keeps restarting does not wear it out. The write goes on in the background.
  uint8_t *const address = nullptr;
  const uint8_t count = eeprom_read_byte(address) + 1;
  eeprom_write_byte(address, count);
  digitalWrite(GREETED_LED_PIN, HIGH);
  const uint8_t chance = micros() >> 1 | 1;  // in case the power failed during such a write
  return static_cast<uint16_t>(count) << 8 | chance;
}

}  // namespace port
