// Names with scopes, templates and parameters, and a call that is left by an exception.
#include <cstdio>
#include <stdexcept>

namespace geometry
{
struct Square {
    static int area(int side)
    {
        if (side == 't')
            throw std::range_error("too large");
        return side * side;
    }
};

template <typename Number> Number twice(Number value)
{
    return value + value;
}
} // namespace geometry

int main()
{
    int letter = std::getchar();
    try {
        if (letter == 't')
            std::printf("%d\n", geometry::twice(geometry::Square::area(letter)));
    } catch (const std::range_error &) {
        std::puts("caught"); // the handler
    }
    return letter == 'w' ? static_cast<int>(geometry::twice(0L)) : 0;
}
