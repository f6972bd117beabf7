# Each build of torch names its own CUDA packages, and a pin on one would rule out the others.
/^(cuda-|nvidia-|triton=)/d
