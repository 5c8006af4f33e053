// What the C++ that is made from PTX calls.
#pragma once
#include "floats.cuh"
#include "integers.cuh"
#include "memory.cuh"
#include "print.cuh"
#include "speculation.cuh"
#include "warps.cuh"
#include "wgmma.cuh"

using namespace __cpu;
using namespace __cpu::ptx;
