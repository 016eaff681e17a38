// Correct programs, written as applications write them. Run as PROGRAM STYLE.
#ifndef STYLES_HPP
#define STYLES_HPP
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>

inline std::map<std::string, void (*)()> styles;

#define STYLE(name)                                                       \
    static void name();                                                   \
    static const bool listed_##name = styles.emplace(#name, name).second; \
    static void name()

#define REQUIRE(condition)                                                       \
    do {                                                                         \
        if (!(condition)) {                                                      \
            std::fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition); \
            std::_Exit(1);                                                       \
        }                                                                        \
    } while (0)

int main(int argc, char **argv) // NOLINT(misc-definitions-in-headers,bugprone-exception-escape)
{
    REQUIRE(argc == 2);
    styles.at(argv[1])();
}

#endif
