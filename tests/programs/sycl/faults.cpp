// Run as PROGRAM FAULT bug|fixed. A comment with the fault's name marks the line that its finding must show.
#include <string>
#include <vector>

#include <sycl/sycl.hpp>

constexpr int count = 256;

int main(int argc, char **argv)
{
    const std::string fault = argc == 3 ? argv[1] : "";
    const bool bug = argc == 3 && std::string(argv[2]) == "bug";
    sycl::queue first, second(first.get_context(), first.get_device());
    std::vector<int> host(count, 1), result(count);
    int *cells = sycl::malloc_device<int>(count, first); /* leak */

    sycl::event uploaded = first.copy(host.data(), cells, count);
    if (!(bug && fault == "race"))
        uploaded.wait();
    second.copy(cells, result.data(), count).wait(); /* race */
    first.wait();

    if (!(bug && fault == "leak"))
        sycl::free(cells, first);
}
