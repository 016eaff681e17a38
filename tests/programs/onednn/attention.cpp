// A ViT attention block through oneDNN's Graph API, served in the way that the first argument names.
#include <atomic>
#include <cstdio>
#include <functional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include <oneapi/dnnl/dnnl_graph.hpp>
#include <oneapi/dnnl/dnnl_threadpool.hpp>

namespace graph = dnnl::graph;
using tensor_desc = graph::logical_tensor;

constexpr int heads = 3, tokens = 197, width = 64;

// Runs each loop on the caller and one more thread. If `stolen` is set, the caller first runs that.
struct pool : dnnl::threadpool_interop::threadpool_iface {
    static inline thread_local bool inside;
    std::function<void()> stolen;

    int get_num_threads() const override { return 2; }
    bool get_in_parallel() const override { return inside; }
    uint64_t get_flags() const override { return 0; }
    void wait() override {}
    void parallel_for(int count, const std::function<void(int, int)> &body) override
    {
        if (stolen)
            std::exchange(stolen, nullptr)(); /* steal */
        std::atomic<int> next{0};
        auto work = [&] {
            inside = true;
            for (int i; (i = next++) < count;)
                body(i, count);
            inside = false;
        };
        std::thread worker(work);
        work();
        worker.join();
    }
};

struct attention {
    const dnnl::engine &engine;
    std::vector<tensor_desc> inputs, outputs;
    graph::compiled_partition compiled;

    // `batch` is empty or {1}: oneDNN has another kernel for four dimensions.
    attention(const dnnl::engine &its_engine, const tensor_desc::dims &batch, int rows = tokens) : engine(its_engine)
    {
        size_t id = 0;
        auto matrix = [&](int columns) {
            tensor_desc::dims dims = batch;
            dims.insert(dims.end(), {heads, rows, columns});
            return tensor_desc(id++, tensor_desc::data_type::f32, dims, tensor_desc::layout_type::strided);
        };
        tensor_desc query = matrix(width), key = matrix(width), value = matrix(width), result = matrix(width);
        tensor_desc scores = matrix(rows), scaled = matrix(rows), weights = matrix(rows);
        tensor_desc scale(id++, tensor_desc::data_type::f32, tensor_desc::dims{1}, tensor_desc::layout_type::strided);
        graph::graph block(dnnl::engine::kind::cpu);
        block.add_op(graph::op(id++, graph::op::kind::MatMul, {query, key}, {scores})
                         .set_attr<bool>(graph::op::attr::transpose_b, true));
        block.add_op(graph::op(id++, graph::op::kind::Divide, {scores, scale}, {scaled}));
        block.add_op(graph::op(id++, graph::op::kind::SoftMax, {scaled}, {weights})
                         .set_attr<int64_t>(graph::op::attr::axis, -1));
        block.add_op(graph::op(id++, graph::op::kind::MatMul, {weights, value}, {result}));
        block.finalize();
        inputs = {query, key, scale, value};
        outputs = {result};
        compiled = block.get_partitions().at(0).compile(inputs, outputs, engine);
    }

    // The rows of `value` are equal, so the result is too.
    void serve(dnnl::stream stream, float value) const
    {
        std::vector<float> data(heads * tokens * width, value), result(data.size());
        std::vector<graph::tensor> given;
        given.reserve(inputs.size());
        for (const tensor_desc &input : inputs)
            given.emplace_back(input, engine, data.data());
        compiled.execute(stream, given, {graph::tensor(outputs[0], engine, result.data())}); /* execute */
        stream.wait();
        std::printf("%s\n", result[0] > 0.99F * value && result[0] < 1.01F * value ? "right" : "wrong");
    }

    void serve(pool &threads, float value) const
    {
        serve(dnnl::threadpool_interop::make_stream(engine, &threads), value);
    }
};

static void serve_correctly(const attention &block, const std::string &scenario)
{
    auto serve_some = [&] {
        pool threads;
        for (int i = 1; i <= 3; i++)
            scenario == "pool" ? block.serve(threads, i) : block.serve(dnnl::stream(block.engine), i);
    };
    std::vector<std::thread> others(scenario == "four_threads" ? 3 : 0);
    for (std::thread &other : others)
        other = std::thread(serve_some);
    serve_some();
    for (std::thread &other : others)
        other.join();
}

int main(int argc, char **argv) // NOLINT(bugprone-exception-escape): a failure of oneDNN is to end the test
{
    const std::string scenario = argc == 2 ? argv[1] : "";
    dnnl_threadpool_interop_set_max_concurrency(2);
    dnnl::engine engine(dnnl::engine::kind::cpu, 0);
    attention block(engine, {});
    if (scenario == "one_thread" || scenario == "four_threads" || scenario == "pool") {
        serve_correctly(block, scenario);
        serve_correctly(attention(engine, {1}), scenario);
        return 0;
    }
    if (scenario != "steal_same" && scenario != "steal_twin" && scenario != "steal_other")
        return 2;
    attention second = scenario == "steal_same" ? block : attention(engine, {}, scenario == "steal_twin" ? tokens : 50);
    pool threads;
    threads.stolen = [&] { second.serve(threads, 2); };
    block.serve(threads, 1);
    return 0;
}
