#pragma once
#define ONCE 1
