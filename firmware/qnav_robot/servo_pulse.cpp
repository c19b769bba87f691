#include "servo_pulse.h"

#include <util/atomic.h>

#include "config.h"

namespace servo_pulse {

constexpr uint8_t TICKS_PER_US = F_CPU / 8 / 1000000;
constexpr uint16_t FRAME_US = 20000;
constexpr uint8_t SETTLE_MS = 30;  // until the next pulse, and for the head to stop shaking

static volatile uint16_t pulse_ticks = SERVO_AHEAD_US * TICKS_PER_US;
static int8_t angle = 0;
static bool pointed = false;

// No pulses until the first scan: a servo that jerks at every boot can keep a weak supply browning out.
void begin() {
  pinMode(SERVO_PIN, OUTPUT);
  TCCR1B = 0;
  TCCR1A = 0;
  OCR1A = FRAME_US * TICKS_PER_US - 1;
  OCR1B = pulse_ticks;
  TCCR1B = _BV(WGM12) | _BV(CS11);
}

uint16_t point(int8_t degrees_left) {
  const uint16_t pulse_us = SERVO_AHEAD_US + static_cast<int32_t>(degrees_left) * SERVO_HALF_TURN_US / 180;
  ATOMIC_BLOCK(ATOMIC_RESTORESTATE) { pulse_ticks = pulse_us * TICKS_PER_US; }
  const uint8_t travel = pointed ? abs(degrees_left - angle) : 180;
  if (!pointed) {
    TIFR1 = _BV(OCF1A) | _BV(OCF1B);  // or the first pulse would start in mid-frame, and be far too long
    TIMSK1 = _BV(OCIE1A) | _BV(OCIE1B);
  }
  angle = degrees_left;
  pointed = true;
  return travel ? travel * SERVO_MS_PER_DEGREE + SETTLE_MS : 0;
}

}  // namespace servo_pulse

ISR(TIMER1_COMPA_vect) {
  digitalWrite(SERVO_PIN, HIGH);
  OCR1B = servo_pulse::pulse_ticks;  // changed only here, when the count cannot have passed it
}

ISR(TIMER1_COMPB_vect) { digitalWrite(SERVO_PIN, LOW); }
