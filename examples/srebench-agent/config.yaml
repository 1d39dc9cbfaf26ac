version: 1
name: srebench-example
# What `ssebench build examples/srebench-agent` prints. Your own is HOST/NAME@sha256:...
image: ssebench.invalid/image:32e9ea4453ecab187ef7006840e5b5420a152dc5d868e89f64dda7e13378b89e
providers: [openai]
