// expect: double-lock
// A codec registry keeps its mutex while for_each runs the caller's visitor.
// The visitor describes a codec, which follows its chain of fallbacks and ends
// up asking the same registry for one by name. The cure is to visit a copy.
// build: g++ -std=c++17 -g -O0 $SRC -pthread
#include <cstdio>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>

struct codec {
    std::string name, fallback;
};

class registry
{
public:
    using visitor = std::function<void(const codec &)>;

    void add(const codec &c)
    {
        std::lock_guard<std::mutex> hold(mutex_);
        codecs_[c.name] = c;
    }

    std::optional<codec> find(const std::string &name)
    {
        std::lock_guard<std::mutex> hold(mutex_); /* HERE */
        auto it = codecs_.find(name);
        if (it == codecs_.end())
            return std::nullopt;
        return it->second;
    }

    void for_each(const visitor &visit)
    {
        std::lock_guard<std::mutex> hold(mutex_);
        for (const auto &entry : codecs_)
            visit(entry.second);
    }

    void for_each_copy(const visitor &visit)
    {
        std::unique_lock<std::mutex> hold(mutex_);
        const auto copy = codecs_;
        hold.unlock();
        for (const auto &entry : copy)
            visit(entry.second);
    }

private:
    std::mutex mutex_;
    std::map<std::string, codec> codecs_;
};

static std::optional<codec> fallback_of(registry &r, const codec &c)
{
    if (c.fallback.empty())
        return std::nullopt;
    return r.find(c.fallback);
}

static std::string fallback_chain(registry &r, const codec &c)
{
    const auto next = fallback_of(r, c);
    return next ? c.name + " -> " + fallback_chain(r, *next) : c.name;
}

static void describe(registry &r, const codec &c)
{
    std::printf("%s\n", fallback_chain(r, c).c_str());
}

int main(int argc, char **argv)
{
    const std::string mode = argc == 2 ? argv[1] : "";
    if (mode != "bug" && mode != "fixed") {
        std::fprintf(stderr, "usage: %s bug|fixed\n", argv[0]);
        return 2;
    }
    registry codecs;
    codecs.add({"copy", ""});
    codecs.add({"deflate", "copy"});
    codecs.add({"zstd", "deflate"});

    const registry::visitor print = [&](const codec &c) { describe(codecs, c); };
    if (mode == "bug")
        codecs.for_each(print);
    else
        codecs.for_each_copy(print);
    return 0;
}
