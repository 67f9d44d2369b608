out_of_fold <- function(target, family) function(folder) {
  suppressMessages(library(glmnet))
  samples <- read.csv(file.path(folder, "samples.csv"))
  path <- file.path(folder, "betas.bin")
  x <- matrix(readBin(path, "double", file.size(path) / 8), nrow(samples))
  y <- samples[[target]]
  function() {
    errors <- parallel::mclapply(unique(samples$given), mc.cores = parallel::detectCores(), function(fold) {
      held <- samples$given == fold
      set.seed(1)
      fit <- cv.glmnet(x[!held, ], y[!held], family = family, alpha = 0.5, nfolds = 5)
      predict(fit, x[held, ], s = "lambda.min", type = "response") - y[held]
    })
    sqrt(mean(unlist(errors)^2))
  }
}
gaussian_net <- out_of_fold("age", "gaussian")
binomial_net <- out_of_fold("ill", "binomial")
