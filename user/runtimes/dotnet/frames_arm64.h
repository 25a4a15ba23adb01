/* On arm64, ebprof names the innermost method and stops. */
#pragma once

#include "runtimes/dotnet/frame.h"

#define DOTNET_STUB_DEPTHS 1
#define dotnet_method_rule(host) false
#define dotnet_stub_rule(host, attempt) false
#define dotnet_follows_call(host, return_addr) false
