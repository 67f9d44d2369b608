read_table <- function(folder) function() sum(fread(file.path(folder, "table.csv"))$clock0, na.rm = TRUE)

some_sites <- function(folder) function() {
  wanted <- fread(file.path(folder, "sites.csv"))$site
  all <- fread(file.path(folder, "betas.csv"))
  as.matrix(all[match(wanted, all$site)], rownames = 1)[, 1]
}
all_sites <- function(folder) function() read_matrix(file.path(folder, "betas.csv"))[1:716, 1]

join <- function(folder) {
  clocks <- fread(file.path(folder, "clocks.csv"))
  samples <- fread(file.path(folder, "samples.csv"))
  function() head(samples[clocks, on = "sample"]$age, 1000)
}
read_and_join <- function(folder) function() join(folder)()

from_signals <- function(folder) {
  path <- file.path(folder, "signals.bin")
  samples <- scan(file.path(folder, "samples.txt"), quiet = TRUE)
  all <- array(readBin(path, "double", file.size(path) / 8), c(samples, file.size(path) / 24 / samples, 3))
  signals <- lapply(1:3, function(which) all[, , which])
  function() {
    methylated <- pmax(signals[[1]], 0)
    betas <- methylated / (methylated + pmax(signals[[2]], 0) + 100)
    betas[signals[[3]] > 0.01] <- NA
    nafill(betas[1, 1:1000], fill = 0)
  }
}
