// Stands for the headers under pto/comm.
#error unsupported: pto::comm is for kernels on several devices, which are not simulated
