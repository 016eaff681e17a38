// Prints its own stack as "module offset" lines, for logs that the tests write.
#include <algorithm>
#include <cstdio>
#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>

static __attribute__((noinline)) void print_stack()
{
    void *addresses[32];
    int depth = backtrace(addresses, 32);
    for (int i = 1; i < depth; i++) {
        Dl_info info;
        link_map *module = nullptr;
        dladdr1(addresses[i], &info, reinterpret_cast<void **>(&module), RTLD_DL_LINKMAP);
        std::printf("%s %lu\n", info.dli_fname, reinterpret_cast<unsigned long>(addresses[i]) - module->l_addr);
    }
}

namespace audio
{
template <typename Sample> struct Pool {
    __attribute__((always_inline)) void grow()
    {
        print_stack(); /* INLINED */
        size++;
    }
    volatile Sample size = 0;
};

__attribute__((noinline)) int load()
{
    Pool<int> pool;
    pool.grow(); /* CALLER */
    return pool.size;
}
} // namespace audio

int main()
{
    int sizes[] = {2, 1};
    std::stable_sort(sizes, sizes + 2, [printed = false](int, int) mutable {
        printed = printed || audio::load(); /* LAMBDA */
        return false;
    });
    return 0;
}
