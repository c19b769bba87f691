#include "commands.h"

#include <string.h>

#include "moments.h"
#include "motors.h"
#include "port.h"
#include "protocol.h"
#include "scan.h"

namespace commands {

constexpr uint8_t SETTLE_MS = 60;  // from the start of braking to the first ping

static uint16_t token = 0;  // none until the first greeting

// No deadline up to this one is taken. It rises with the clock and with each job taken or called off,
// which is what keeps a move from being driven late or twice.
static uint32_t spent = 0;

static Move job = {};  // the last one taken
static Report report = {};
static bool working = false;

template <typename Message>
static void send(uint8_t sequence, Message message) {
  message.kind = Message::KIND;
  message.sequence = sequence;
  port::send(&message, sizeof message);
}

template <typename Message>
static bool read(const uint8_t *body, uint8_t length, Message &message) {
  if (body[0] != Message::KIND || length != sizeof message) return false;
  memcpy(&message, body, length);
  return true;
}

static Report bare_report(Outcome outcome, uint32_t now) {
  return {0, 0, outcome, now, 0, NOT_SCANNED, NOT_SCANNED, NOT_SCANNED};
}

static bool within(int16_t value, int16_t limit) { return -limit <= value && value <= limit; }

static bool is_ours(uint16_t given) { return token && given == token; }

static bool is_near(uint32_t deadline, uint32_t now) { return !is_after(deadline, now + MAX_LEAD_MS); }

static bool is_valid(const Move &move, uint32_t now) {
  return within(move.left, MAX_DUTY) && within(move.right, MAX_DUTY) && move.duration_ms <= MAX_MOVE_MS &&
         (move.look_degrees == NO_SCAN || within(move.look_degrees, MAX_LOOK_DEGREES)) &&
         is_near(move.deadline, now);
}

static void tell_progress(uint32_t now) {
  report.now = now;
  working ? send(job.sequence, Started{}) : send(job.sequence, report);
}

static void take(const Move &move, uint32_t now) {
  if (!is_ours(move.token)) return send(move.sequence, bare_report(WRONG_TOKEN, now));
  if (!memcmp(&move, &job, sizeof job)) return tell_progress(now);
  if (!is_valid(move, now)) return send(move.sequence, bare_report(INVALID, now));
  if (!is_after(move.deadline, spent)) return send(move.sequence, bare_report(LATE, now));
  // No refusal here: another copy of this move might still be taken, after the host had sent it anew.
  if (working || motors::busy()) return;

  job = move;
  spent = move.deadline;
  working = true;
  report = bare_report(FINISHED, now);
  if (move.duration_ms) motors::drive(move.left, move.right, move.duration_ms, now);
  if (move.look_degrees != NO_SCAN) {
    scan::start(move.look_degrees, move.duration_ms ? move.duration_ms + SETTLE_MS : 0, now);
  }
  tell_progress(now);
}

// It stops whatever its token. With the right one it also calls off a move that has yet to arrive.
static void halt(const Stop &stop, uint32_t now) {
  motors::brake(now);
  scan::cancel();
  if (working) report.outcome = CUT_SHORT;
  if (is_ours(stop.token) && is_near(stop.deadline, now) && is_after(stop.deadline, spent)) spent = stop.deadline;
  send(stop.sequence, Stopped{});
}

void announce() { send(0, Booted{0, 0, VERSION}); }

void obey(const uint8_t *body, uint8_t length, uint32_t now) {
  Hello hello;
  Move move;
  Scan look;
  Stop stop;
  if (read(body, length, stop)) {
    halt(stop, now);
  } else if (read(body, length, move)) {
    take(move, now);
  } else if (read(body, length, look)) {
    take({look.kind, look.sequence, look.token, look.deadline, 0, 0, 0, look.look_degrees}, now);
  } else if (read(body, length, hello)) {
    if (!token) token = port::new_token();
    send(hello.sequence, Greeting{0, 0, VERSION, token, now});
  }
}

void update(uint32_t now) {
  if (is_after(now, spent)) spent = now;
  if (!working || motors::busy() || scan::busy()) return;
  working = false;
  if (job.duration_ms) report.driven_ms = motors::driven_ms();
  if (job.look_degrees != NO_SCAN && report.outcome == FINISHED) {
    report.first_mm = scan::range_mm(0);
    report.front_mm = scan::range_mm(1);
    report.last_mm = scan::range_mm(2);
  }
  tell_progress(now);
}

}  // namespace commands
