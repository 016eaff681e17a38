// Buffers and accessors: implicit dependencies, local memory, a reduction, a rectangular copy and write-back.
#include <numeric>
#include <vector>

#include <sycl/sycl.hpp>

#include "expect.hpp"

constexpr size_t side = 32, count = side * side;

static void reverse_rows(sycl::queue &queue, sycl::buffer<int, 2> &matrix)
{
    queue.submit([&](sycl::handler &h) {
        sycl::accessor cells(matrix, h, sycl::read_write);
        sycl::local_accessor<int> row(side, h);
        h.parallel_for(sycl::nd_range<2>({side, side}, {1, side}), [=](sycl::nd_item<2> item) {
            const size_t x = item.get_local_id(1);
            row[x] = cells[item.get_global_id()];
            sycl::group_barrier(item.get_group());
            cells[item.get_global_id()] = row[side - 1 - x];
        });
    });
}

static int sum(sycl::queue &queue, sycl::buffer<int, 2> &matrix)
{
    sycl::buffer<int> total(1);
    queue.submit([&](sycl::handler &h) {
        sycl::accessor cells(matrix, h, sycl::read_only);
        auto adder = sycl::reduction(total, h, sycl::plus<int>(), sycl::property::reduction::initialize_to_identity{});
        h.parallel_for(matrix.get_range(), adder, [=](sycl::id<2> i, auto &partial) { partial += cells[i]; });
    });
    return sycl::host_accessor(total, sycl::read_only)[0];
}

int main()
{
    sycl::queue queue;
    std::vector<int> values(count), corner(4);
    std::iota(values.begin(), values.end(), 0);
    {
        sycl::buffer<int, 2> matrix(values.data(), {side, side});
        reverse_rows(queue, matrix);
        EXPECT(sum(queue, matrix) == count * (count - 1) / 2);
        queue.submit([&](sycl::handler &h) {
            h.copy(sycl::accessor(matrix, h, sycl::range<2>(2, 2), sycl::id<2>(1, 1), sycl::read_only), corner.data());
        });
        queue.wait_and_throw();
    }
    EXPECT(corner == (std::vector<int>{62, 61, 94, 93}));
    for (size_t i = 0; i < count; i++)
        EXPECT(size_t(values[i]) == i / side * side + side - 1 - i % side);
}
