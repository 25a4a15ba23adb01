/* A unit test as C++ projects have them: 20 ms of work in much inlined code, with megabytes of DWARF. */
#include <ctime>
#include <regex>
#include <set>

#ifndef SERIAL
#define SERIAL 0
#endif

int main()
{
	const std::regex word("[a-z]+-([0-9]*[05])");
	std::set<std::string> seen;

	for (long number = SERIAL; std::clock() < CLOCKS_PER_SEC / 50; number++) {
		const std::string text = "item-" + std::to_string(number);

		if (std::regex_match(text, word))
			seen.insert(text);
	}
	return 0;
}
