// Throws through frames with destructors. What the input "crash" throws is not caught.
#include <cstdio>
#include <fstream>
#include <stdexcept>
#include <string>

struct Guard {
    int depth;
    virtual ~Guard()
    {
        std::printf("left %d\n", depth);
    }
};

static int descend(const std::string &word, int depth)
{
    Guard guard;
    guard.depth = depth;
    if (depth > 0)
        return descend(word, depth - 1) + 1;
    if (word == "crash")
        throw 1;
    if (word == "throw")
        throw std::runtime_error(word);
    return 0;
}

int main(int, char **argv)
{
    std::string word;
    std::ifstream(argv[1]) >> word;
    try {
        return descend(word, 2);
    } catch (const std::exception &error) {
        std::puts(error.what());
    }
    return 0;
}
