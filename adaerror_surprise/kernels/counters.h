/* Counters that threads share without the GIL. */
#pragma once

#if defined(_WIN32)
#include <windows.h>
#define counter_next(counter) (InterlockedIncrement((volatile LONG *)(counter)) - 1)
#define counter_read(counter) InterlockedOr((volatile LONG *)(counter), 0)
#define give_way SwitchToThread
#else
#include <sched.h>
#define counter_next(counter) __atomic_fetch_add(counter, 1, __ATOMIC_ACQ_REL)
#define counter_read(counter) __atomic_load_n(counter, __ATOMIC_ACQUIRE)
#define give_way sched_yield
#endif

static inline void counter_await(int *counter, int value) {
    while (counter_read(counter) < value) give_way();
}
