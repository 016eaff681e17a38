// expect: reentrant-execution
// A tiny inference server keeps whole requests and oneDNN's loop slices in one
// job queue. A thread waiting in parallel_for helps out by taking the oldest
// job, which is a second request for the attention block it is already inside.
// The pool has no idle workers, so the order is the same on every run.
// build: g++ -std=c++17 -g -O1 -I$DNNL_PREFIX/include $SRC -L$DNNL_PREFIX/lib -Wl,-rpath,$DNNL_PREFIX/lib -ldnnl -pthread
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <deque>
#include <functional>
#include <string>
#include <vector>

#include <oneapi/dnnl/dnnl_graph.hpp>
#include <oneapi/dnnl/dnnl_threadpool.hpp>

namespace dg = dnnl::graph;
using desc = dg::logical_tensor;

class helping_pool : public dnnl::threadpool_interop::threadpool_iface
{
public:
    bool waiter_takes_requests = false;

    void post_request(std::function<void()> run) { jobs_.push_back({true, std::move(run)}); }
    void drain()
    {
        while (!jobs_.empty())
            run_oldest(true);
    }

    int get_num_threads() const override { return 2; }
    bool get_in_parallel() const override { return inside_slice_; }
    uint64_t get_flags() const override { return 0; }
    void wait() override {}
    void parallel_for(int n, const std::function<void(int, int)> &body) override
    {
        int left = n;
        for (int i = 0; i < n; i++)
            jobs_.push_back({false, [&, i] {
                                 body(i, n);
                                 left--;
                             }});
        while (left > 0)
            run_oldest(waiter_takes_requests);
    }

private:
    struct job {
        bool is_request;
        std::function<void()> run;
    };

    void run_oldest(bool requests_too)
    {
        auto it = std::find_if(jobs_.begin(), jobs_.end(), [&](const job &j) { return requests_too || !j.is_request; });
        job taken = std::move(*it);
        jobs_.erase(it);
        const bool before = inside_slice_;
        inside_slice_ = !taken.is_request;
        taken.run();
        inside_slice_ = before;
    }

    std::deque<job> jobs_;
    bool inside_slice_ = false;
};

constexpr int heads = 2, tokens = 128, width = 64;

// softmax(Q K^T / scale) V in one partition. With 3-D tensors oneDNN runs it as
// several primitives in a row; its 4-D kernel happens to survive the nesting.
struct attention {
    std::vector<desc> in, out;
    dg::compiled_partition compiled;

    explicit attention(const dnnl::engine &eng)
    {
        auto f32 = [](size_t id, desc::dims shape) {
            return desc(id, desc::data_type::f32, shape, desc::layout_type::strided);
        };
        const desc::dims rows{heads, tokens, width}, square{heads, tokens, tokens};
        desc q = f32(0, rows), k = f32(1, rows), scale = f32(2, {1}), v = f32(3, rows);
        desc raw = f32(4, square), scaled = f32(5, square), weights = f32(6, square);
        desc result = f32(7, rows);

        dg::op score(10, dg::op::kind::MatMul, {q, k}, {raw}, "score");
        score.set_attr<bool>(dg::op::attr::transpose_b, true);
        dg::op shrink(11, dg::op::kind::Divide, {raw, scale}, {scaled}, "shrink");
        dg::op norm(12, dg::op::kind::SoftMax, {scaled}, {weights}, "norm");
        norm.set_attr<int64_t>(dg::op::attr::axis, 2);
        dg::op mix(13, dg::op::kind::MatMul, {weights, v}, {result}, "mix");

        dg::graph g(dnnl::engine::kind::cpu);
        for (const dg::op &o : {score, shrink, norm, mix})
            g.add_op(o);
        g.finalize();
        in = {q, k, scale, v};
        out = {result};
        compiled = g.get_partitions().at(0).compile(in, out, eng);
    }
};

struct request {
    std::vector<float> q, k, v, answer;
    float scale = 8;

    explicit request(int seed) : q(heads * tokens * width), k(q), v(q), answer(q)
    {
        for (size_t i = 0; i < q.size(); i++) {
            q[i] = std::sin(0.37f * i + seed);
            k[i] = std::cos(0.11f * i * seed);
            v[i] = seed + std::sin(0.05f * i);
        }
    }
};

static void serve(attention &block, const dnnl::engine &eng, helping_pool &pool, request &r)
{
    dnnl::stream stream = dnnl::threadpool_interop::make_stream(eng, &pool);
    std::vector<dg::tensor> in{{block.in[0], eng, r.q.data()},
                               {block.in[1], eng, r.k.data()},
                               {block.in[2], eng, &r.scale},
                               {block.in[3], eng, r.v.data()}};
    std::vector<dg::tensor> out{{block.out[0], eng, r.answer.data()}};
    block.compiled.execute(stream, in, out); /* HERE */
    stream.wait();
}

static size_t differences(const request &a, const request &b)
{
    size_t n = 0;
    for (size_t i = 0; i < a.answer.size(); i++)
        n += !(std::fabs(a.answer[i] - b.answer[i]) < 1e-4f);
    return n;
}

int main(int argc, char **argv)
{
    const std::string mode = argc == 2 ? argv[1] : "";
    if (mode != "bug" && mode != "fixed") {
        std::fprintf(stderr, "usage: %s bug|fixed\n", argv[0]);
        return 2;
    }
    helping_pool pool;
    dnnl_threadpool_interop_set_max_concurrency(pool.get_num_threads());
    dnnl::engine eng(dnnl::engine::kind::cpu, 0);
    attention block(eng);

    std::vector<request> alone{request(1), request(2)}, queued = alone;
    for (request &r : alone)
        serve(block, eng, pool, r);

    pool.waiter_takes_requests = mode == "bug";
    for (request &r : queued)
        pool.post_request([&] { serve(block, eng, pool, r); });
    pool.drain();

    size_t total = 0;
    for (size_t i = 0; i < queued.size(); i++) {
        const size_t n = differences(alone[i], queued[i]);
        std::printf("request %zu: %zu of %zu values wrong\n", i, n, queued[i].answer.size());
        total += n;
    }
    return total != 0;
}
