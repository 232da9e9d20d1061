// Looks for texts with the library's own std::string members.
#include <string>

int main(int argc, char **argv)
{
    const std::string text = argv[argc - 1];
    return text.rfind("administrator", 0) + text.find("needle") > 3 ? 1 : 0;
}
