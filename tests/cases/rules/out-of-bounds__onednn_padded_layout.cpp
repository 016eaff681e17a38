// expect: out-of-bounds
// options: --deep
// Weights are packed into a blocked layout, which pads them. Their block has room for the unpadded size only.
// build: g++ -std=c++17 -g -O1 -I$DNNL_PREFIX/include $SRC -L$DNNL_PREFIX/lib -Wl,-rpath,$DNNL_PREFIX/lib -ldnnl -pthread
#include <cstdlib>
#include <string>
#include <vector>

#include <oneapi/dnnl/dnnl.hpp>

int main(int argc, char **argv)
{
    using memory = dnnl::memory;
    const bool bug = argc == 2 && std::string(argv[1]) == "bug";
    const memory::dims shape{30, 32};
    dnnl::engine engine(dnnl::engine::kind::cpu, 0);
    dnnl::stream stream(engine);
    memory::desc plain(shape, memory::data_type::f32, memory::format_tag::ab);
    memory::desc blocked(shape, memory::data_type::f32, memory::format_tag::AB16b16a);
    std::vector<float> weights(shape[0] * shape[1], 1.f);
    float *packed = static_cast<float *>(std::malloc(bug ? plain.get_size() : blocked.get_size()));

    memory from(plain, engine, weights.data());
    memory to(blocked, engine, packed); /* HERE */
    dnnl::reorder(from, to).execute(stream, from, to);
    stream.wait();
    const bool right = packed[0] == 1.f;
    std::free(packed);
    return !right;
}
