// One sweep of the head, with a ping at minus the look angle, straight ahead, and at the look angle.
#pragma once
#include <stdint.h>

namespace scan {

void start(int8_t look_degrees, uint16_t delay_ms, uint32_t now);
void cancel();
void update(uint32_t now);
bool busy();
uint16_t range_mm(uint8_t stop);

}  // namespace scan
