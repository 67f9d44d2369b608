# limma and BiasedUrn on a simulated matrix for the simulated table's first 40 rows.
source("common.R")
library(limma)
set.seed(3)
d <- d[1:40, ]
d$pair <- factor(rep(1:20, 2))
d$side <- rep(c("left", "right"), each = 20)
y <- round(runif(60, -2, 2) + outer(rnorm(60, 0, 0.01), d$age) + matrix(rnorm(2400), 60) / sqrt(rchisq(60, 5)), 3)
y[1:30, ][runif(1200) < 0.1] <- NA
y[1, 1:28] <- NA
y[2, d$cohort == "z"] <- NA
rownames(y) <- paste0("site", 1:60)
store(data.frame(t(y)), "sites")

moderated <- function(case, values, formula, pattern, ...) {
  design <- model.matrix(formula, d)
  wanted <- grep(pattern, colnames(design))
  fit <- suppressWarnings(eBayes(lmFit(values, design), ...))
  top <- topTable(fit, wanted, Inf, sort.by = "none")
  several <- length(wanted) > 1
  data.frame(case, estimate = fit$coefficients[, wanted[1]], t = fit$t[, wanted[1]], statistic = if (several) top$F else top$t,
    p_value = top$P.Value, prior_df = fit$df.prior[1])
}
complete <- y[31:60, ]
groups <- model.matrix(~ sex + age, d)
spread <- abs(residuals(lmFit(complete, groups), complete)) / rep(sqrt(1 - hat(groups)), each = 30)
store(rbind(
  moderated("covariates", y, ~ age + sex + cohort, "age"),
  moderated("three levels", y, ~ group + age, "group"),
  moderated("three levels, complete", complete, ~ group + age, "group"),
  moderated("paired", y[-1, ], ~ side + pair, "side"),
  moderated("variability", spread, ~ sex + age, "sex", trend = TRUE)
), "limma")

store(data.frame(smooth = tricubeMovingAverage(d$ill)), "tricube")
store(over_grid(options_grid(hits = c(1, 12, 30, 80), odds = c(0.6, 1, 1.5)), function(o) {
  data.frame(tail = sum(BiasedUrn::dWNCHypergeo(o$hits:200, 200, 19800, 1000, o$odds, precision = 1e-30)))
}), "wallenius")
