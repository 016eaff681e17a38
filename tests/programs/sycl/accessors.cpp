// Correct uses of buffers, which the runtime turns into calls that look wrong. Run as PROGRAM NAME.
#include <map>
#include <string>
#include <vector>

#include <sycl/sycl.hpp>

constexpr size_t count = 32768;

static void copy(sycl::queue &queue, sycl::buffer<int> &in, sycl::buffer<int> &out)
{
    queue.submit([&](sycl::handler &handler) {
        sycl::accessor from(in, handler, sycl::read_only);
        sycl::accessor to(out, handler, sycl::write_only, sycl::no_init);
        handler.parallel_for(count, [=](sycl::id<1> i) { to[i] = from[i]; });
    });
}

static int peek_between_readers(sycl::queue &queue)
{
    std::vector<int> ones(count, 1);
    sycl::buffer<int> in(ones), first(count), second(count);
    copy(queue, in, first);
    int one = sycl::host_accessor(in, sycl::read_only)[0];
    copy(queue, in, second);
    return one;
}

static int read_beside_reader(sycl::queue &queue)
{
    sycl::buffer<int> in(count), out(count);
    queue.submit(
        [&](sycl::handler &handler) { handler.fill(sycl::accessor(in, handler, sycl::write_only, sycl::no_init), 1); });
    sycl::host_accessor view(in, sycl::read_only);
    copy(queue, in, out);
    return view[5];
}

static int change_const_data(sycl::queue &queue)
{
    const std::vector<int> ones(count, 1);
    sycl::buffer<int> numbers(ones.data(), sycl::range<1>(count));
    queue.submit([&](sycl::handler &handler) {
        sycl::accessor each(numbers, handler);
        handler.parallel_for(count, [=](sycl::id<1> i) { each[i] += 1; });
    });
    queue.wait();
    return ones[5];
}

int main(int, char **argv)
{
    const std::map<std::string, int (*)(sycl::queue &)> scenarios = {
        {"peek_between_readers", peek_between_readers},
        {"read_beside_reader", read_beside_reader},
        {"change_const_data", change_const_data},
    };
    sycl::queue queue;
    return scenarios.at(argv[1])(queue) != 1;
}
