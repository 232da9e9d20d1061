// last_words.cc: the first byte of standard input says how to end. The rest is printed before that.
#include <cassert>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <new>
#include <stdexcept>
#include <thread>

static char words[1000];
static void *volatile block;

static void allocate_too_much()
{
    block = new char[1UL << 60];
}

static std::exception_ptr failed_allocation()
{
    try {
        allocate_too_much();
    } catch (...) {
        return std::current_exception();
    }
    return nullptr;
}

static void survive_fault()
{
    std::signal(SIGSEGV, [](int) { throw 1; });
    try {
        *static_cast<volatile char *>(block) = 1;
    } catch (int) {
        std::exit(3);
    }
}

int main()
{
    int order = std::getchar();
    std::fwrite(words, 1, std::fread(words, 1, sizeof words - 1, stdin), stderr);
    switch (order) {
    case 'a':
        std::abort();
    case 's':
        assert(order != 's');
        break;
    case 'd':
        failed_allocation();
        [[fallthrough]];
    case 'f':
        block = std::malloc(40);
        std::free(block);
        std::free(block);
        break;
    case 'e':
        failed_allocation();
        throw std::runtime_error(words);
    case 'c':
        try {
            allocate_too_much();
        } catch (const std::bad_alloc &) {
            std::abort();
        }
        break;
    case 'x':
        survive_fault();
        break;
    case 'M':
        allocate_too_much();
        break;
    case 'Q':
        std::fclose(stderr);
        allocate_too_much();
        break;
    case 'R':
        std::rethrow_exception(failed_allocation());
    case 'T':
        std::thread(allocate_too_much).join();
    }
    return 0;
}
