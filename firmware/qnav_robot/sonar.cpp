#include "sonar.h"

#include "config.h"

namespace sonar {

constexpr uint8_t PING_GAP_MS = 60;  // for the last ping's echoes to die away
constexpr uint8_t STUCK_MS = 250;    // some clones hold the line for 200 ms when nothing echoes
constexpr uint8_t ANSWER_MS = 6;     // from the trigger to the line's rise
constexpr uint16_t US_PER_METRE = 5830;
constexpr uint16_t LONGEST_ECHO_US = static_cast<uint32_t>(MAX_RANGE_MM) * US_PER_METRE / 1000;

static volatile enum : uint8_t { WAITING, TRIGGERED, ECHOING, ECHOED } phase = WAITING;
static volatile uint32_t rose_us, fell_us;  // each is written before the phase that lets it be read
static uint32_t pinged = 0;

void begin() {
  pinMode(TRIGGER_PIN, OUTPUT);
  pinMode(ECHO_PIN, INPUT_PULLUP);  // so that a loose wire reads as stuck, not as random ranges
  *digitalPinToPCMSK(ECHO_PIN) |= _BV(digitalPinToPCMSKbit(ECHO_PIN));
  PCICR |= _BV(digitalPinToPCICRbit(ECHO_PIN));
}

void start() { phase = WAITING; }

static void ping(uint32_t now) {
  pinged = now;
  phase = TRIGGERED;
  digitalWrite(TRIGGER_PIN, HIGH);
  delayMicroseconds(10);
  digitalWrite(TRIGGER_PIN, LOW);
}

bool measure(uint32_t now, uint16_t &range_mm) {
  const uint32_t waited = now - pinged;
  switch (phase) {
    case WAITING:
      if (digitalRead(ECHO_PIN)) {
        range_mm = SONAR_STUCK;
        return waited > STUCK_MS;
      }
      if (waited > PING_GAP_MS) ping(now);
      return false;
    case TRIGGERED:
      range_mm = SONAR_SILENT;
      return waited > ANSWER_MS;
    case ECHOING:
      range_mm = NO_ECHO;
      return micros() - rose_us > LONGEST_ECHO_US;
    default:
      const uint32_t echo_us = fell_us - rose_us;
      range_mm = echo_us > LONGEST_ECHO_US ? NO_ECHO : (echo_us * 1000 + US_PER_METRE / 2) / US_PER_METRE;
      return true;
  }
}

static void on_edge() {
  const bool high = digitalRead(ECHO_PIN);
  if (phase == TRIGGERED && high) {
    rose_us = micros();
    phase = ECHOING;
  } else if (phase == ECHOING && !high) {
    fell_us = micros();
    phase = ECHOED;
  }
}

}  // namespace sonar

// All three ports, so that ECHO_PIN can be any pin.
ISR(PCINT0_vect) { sonar::on_edge(); }
ISR(PCINT1_vect, ISR_ALIASOF(PCINT0_vect));
ISR(PCINT2_vect, ISR_ALIASOF(PCINT0_vect));
