// What a test's program can ask of mock_runtime.cuh.
#pragma once
#include <cstddef>

// Which parameters of the next launches to print, as 64-bit numbers.
extern int shownFrom, shownTo;

// Whether to print a launch's whole shape, and the bytes of all its parameters, instead.
extern bool showsBytes;

// After so many more calls of cudaMallocAsync, one fails.
extern int allocationsUntilFailure;

size_t liveAllocations();
