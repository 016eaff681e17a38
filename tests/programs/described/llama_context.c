/* A request changes a context's threads while another is decoding with it. "fixed" has a context for each.
 * usage: llama_context bug|fixed MODEL      It writes a tiny model to that file. */
#include <gguf.h>
#include <llama.h>
#include <pthread.h>
#include <string.h>

enum { WIDTH = 32, TOKENS = 32 };

static struct llama_context *second;

static void write_model(const char *path)
{
    static const char *const norms[] = {"output_norm.weight", "blk.0.attn_norm.weight", "blk.0.ffn_norm.weight"};
    static const char *const matrices[] = {"token_embd.weight",     "blk.0.attn_q.weight",      "blk.0.attn_k.weight",
                                           "blk.0.attn_v.weight",   "blk.0.attn_output.weight", "blk.0.ffn_gate.weight",
                                           "blk.0.ffn_down.weight", "blk.0.ffn_up.weight"};
    struct ggml_context *tensors = ggml_init((struct ggml_init_params){.mem_size = 1 << 20});
    struct gguf_context *file = gguf_init_empty();
    gguf_set_val_str(file, "general.architecture", "llama");
    gguf_set_val_str(file, "tokenizer.ggml.model", "no_vocab");
    gguf_set_val_u32(file, "llama.vocab_size", TOKENS);
    gguf_set_val_u32(file, "llama.context_length", 256);
    gguf_set_val_u32(file, "llama.embedding_length", WIDTH);
    gguf_set_val_u32(file, "llama.feed_forward_length", WIDTH);
    gguf_set_val_u32(file, "llama.block_count", 1);
    gguf_set_val_u32(file, "llama.attention.head_count", 1);
    gguf_set_val_f32(file, "llama.attention.layer_norm_rms_epsilon", 1e-5F);
    for (size_t i = 0; i < sizeof norms / sizeof *norms; i++)
        gguf_add_tensor(file,
                        ggml_set_name(ggml_set_zero(ggml_new_tensor_1d(tensors, GGML_TYPE_F32, WIDTH)), norms[i]));
    for (size_t i = 0; i < sizeof matrices / sizeof *matrices; i++)
        gguf_add_tensor(
            file, ggml_set_name(ggml_set_zero(ggml_new_tensor_2d(tensors, GGML_TYPE_F32, WIDTH, WIDTH)), matrices[i]));
    gguf_write_to_file(file, path, false);
    gguf_free(file);
    ggml_free(tensors);
}

static void *other_request(void *unused)
{
    llama_set_n_threads(second, 1, 1); /* HERE */
    return unused;
}

/* Makes the overlap certain. */
static bool during_decode(struct ggml_tensor *tensor, bool asks, void *has_run)
{
    pthread_t thread;
    (void)tensor;
    if (!*(bool *)has_run && pthread_create(&thread, NULL, other_request, NULL) == 0)
        *(bool *)has_run = pthread_join(thread, NULL) == 0;
    return !asks;
}

int main(int count, char **words)
{
    bool has_run = false;
    if (count != 3)
        return 2;
    write_model(words[2]);
    llama_backend_init();
    struct llama_model *model = llama_model_load_from_file(words[2], llama_model_default_params());
    struct llama_context_params settings = llama_context_default_params();
    settings.n_threads = settings.n_threads_batch = 1;
    settings.cb_eval = during_decode;
    settings.cb_eval_user_data = &has_run;
    struct llama_context *first = model ? llama_init_from_model(model, settings) : NULL;
    if (!first)
        return 1;
    second = strcmp(words[1], "bug") == 0 ? first : llama_init_from_model(model, settings);
    int status = llama_decode(first, llama_batch_get_one((llama_token[]){1, 2}, 2)) || !llama_get_logits_ith(first, -1);
    if (second != first)
        llama_free(second);
    llama_free(first);
    llama_model_free(model);
    llama_backend_free();
    return status || !has_run;
}
