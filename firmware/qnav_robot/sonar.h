// The HC-SR04, timed by a pin-change interrupt.
#pragma once
#include <stdint.h>

namespace sonar {

void begin();

// Forgets any ping under way.
void start();

// Call until it is true. `range_mm` is then a range, NO_ECHO, SONAR_STUCK or SONAR_SILENT.
bool measure(uint32_t now, uint16_t &range_mm);

}  // namespace sonar
