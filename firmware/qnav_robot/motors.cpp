#include "motors.h"

#include "config.h"

namespace motors {

static_assert(LEFT_ENABLE_PIN == 3 && RIGHT_ENABLE_PIN == 11, "ENA and ENB must be on Timer2's pins, D3 and D11");

// The duty rises in thirds, one for each PWM period, to soften the dip in the supply.
// Each is set a little early, since the timer takes a new duty only when a period begins.
constexpr uint8_t RAMP_STAGES = 3;
constexpr uint8_t PERIOD_MS = 16;
constexpr uint8_t EARLY_MS = 4;

struct Wheel {
  uint8_t enable_pin, forward_pin, backward_pin;
  volatile uint8_t &compare;
  uint8_t pwm_bit;
  int16_t duty;
};

static Wheel wheels[] = {
    {LEFT_ENABLE_PIN, LEFT_FORWARD_PIN, LEFT_BACKWARD_PIN, OCR2B, _BV(COM2B1), 0},
    {RIGHT_ENABLE_PIN, RIGHT_FORWARD_PIN, RIGHT_BACKWARD_PIN, OCR2A, _BV(COM2A1), 0},
};

static enum { RESTING, DRIVING, BRAKING } phase = RESTING;
static uint32_t since;
static uint16_t duration;
static uint8_t stage;

// With its inputs equal, a bridge brakes when enabled and lets go when not. digitalWrite also ends the PWM.
static void hold(const Wheel &wheel, uint8_t enable) {
  digitalWrite(wheel.forward_pin, LOW);
  digitalWrite(wheel.backward_pin, LOW);
  digitalWrite(wheel.enable_pin, enable);
}

static void start_braking(uint32_t now) {
  for (const Wheel &wheel : wheels) hold(wheel, HIGH);
  phase = BRAKING;
  since = now;
}

static void ramp_to(uint8_t next) {
  stage = next;
  for (Wheel &wheel : wheels) wheel.compare = abs(wheel.duty) * stage / RAMP_STAGES;
}

void begin(uint32_t now) {
  start_braking(now);  // the wheels may still be turning, if a move browned the board out
  for (const Wheel &wheel : wheels) {
    pinMode(wheel.forward_pin, OUTPUT);
    pinMode(wheel.backward_pin, OUTPUT);
    pinMode(wheel.enable_pin, OUTPUT);
  }
  // Fast PWM at 61 Hz: geared toy motors start at a far lower duty with slow pulses.
  TCCR2A = _BV(WGM21) | _BV(WGM20);
  TCCR2B = _BV(CS22) | _BV(CS21) | _BV(CS20);
}

void drive(int16_t left, int16_t right, uint16_t duration_ms, uint32_t now) {
  wheels[0].duty = left;
  wheels[1].duty = right;
  ramp_to(1);
  TCNT2 = 0xFE;  // a period begins now, so like moves get like pulses
  for (const Wheel &wheel : wheels) {
    if (wheel.duty) {
      TCCR2A |= wheel.pwm_bit;
      digitalWrite(wheel.duty > 0 ? wheel.forward_pin : wheel.backward_pin, HIGH);
    } else {
      hold(wheel, HIGH);
    }
  }
  phase = DRIVING;
  since = now;
  duration = duration_ms;
}

void brake(uint32_t now) {
  if (phase != DRIVING) return;
  duration = now - since;
  start_braking(now);
}

void update(uint32_t now) {
  const uint32_t elapsed = now - since;
  if (phase == DRIVING) {
    if (elapsed >= duration) {
      brake(now);
    } else if (stage < RAMP_STAGES && elapsed + EARLY_MS >= static_cast<uint16_t>(stage * PERIOD_MS)) {
      ramp_to(stage + 1);
    }
  } else if (phase == BRAKING && elapsed > BRAKE_MS) {
    for (const Wheel &wheel : wheels) hold(wheel, LOW);
    phase = RESTING;
  }
}

bool busy() { return phase != RESTING; }

uint16_t driven_ms() { return duration; }

}  // namespace motors
