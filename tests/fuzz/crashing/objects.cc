// objects.cc: C++ faults, chosen by the first byte of standard input.
#include <cstdio>
#include <stdexcept>
#include <string>
#include <vector>

template <typename T> static T *hidden(T *pointer)
{
    __asm__ volatile("" : "+r"(pointer) : : "memory");
    return pointer;
}

__attribute__((noinline)) void refuse(const char *why);
void refuse(const char *why)
{
    throw std::runtime_error(why);
}

int main()
{
    int order = std::getchar();
    std::vector<std::string> words(order, std::string(100, 'x'));
    auto *number = hidden(new long(1)), *stale = hidden(number);
    delete number;
    if (order == 'u')
        return static_cast<int>(*stale);
    if (order == 'd')
        delete stale;
    if (order == 'w')
        hidden(new char[5])[5] = 1;
    if (order == 'm')
        hidden(new char[1UL << 60]);
    if (order == 't')
        refuse("not caught");
    return 0;
}
