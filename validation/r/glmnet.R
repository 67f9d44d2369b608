# glmnet at fixed penalties on the simulated table, run to convergence.
source("common.R")
x <- as.matrix(d[c("clock", "straight", "marker", "epi", "fib", "time")])
x <- scale(x, colSums(x * d$weight) / sum(d$weight), FALSE)
x <- scale(x, FALSE, sqrt(colSums(x^2 * d$weight) / sum(d$weight)))
age <- d$age - weighted.mean(d$age, d$weight)
outcomes <- list(gaussian = age / sqrt(weighted.mean(age^2, d$weight)), binomial = d$ill)
store(over_grid(options_grid(family = names(outcomes), mixing = c(0.1, 0.5, 1), penalty = c(0.1, 0.01)), function(o) {
  fit <- glmnet::glmnet(x, outcomes[[o$family]], o$family, d$weight, alpha = o$mixing, lambda = o$penalty, thresh = 1e-18, standardize = FALSE)
  data.frame(t(as.matrix(coef(fit))), check.names = FALSE)
}), "glmnet")
