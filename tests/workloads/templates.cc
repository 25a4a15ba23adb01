/* Much inlined C++ in few lines: templates, lambdas, local classes and exceptions. It is read, not run. */
#include <algorithm>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

namespace PART
{
struct Index {
	std::map<std::string, std::vector<int>> rows;

	int add(const std::string &key, int value)
	{
		struct Descending {
			__attribute__((noinline)) bool operator()(int left, int right) const
			{
				return std::max(left, 0) > std::max(right, 0);
			}
		};
		auto &row = rows[key];

		row.push_back(value);
		std::sort(row.begin(), row.end(), Descending());
		if (row.size() > 100)
			throw std::length_error(key);
		return row.front();
	}
};

int fill(int count)
{
	Index index;
	int sum = 0;
	auto step = [&](int i) __attribute__((noinline))
	{
		sum += index.add(std::to_string(i % 7), i);
	};

	try {
		for (int i = 0; i < count; i++)
			step(i);
	} catch (const std::length_error &) {
		return -1;
	}
	return sum;
}
} // namespace PART

/* The file is compiled twice, so that the program has several units. */
__attribute__((weak)) int main(int argc, char **)
{
	return PART::fill(argc) < 0;
}
