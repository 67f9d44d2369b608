# ANCOVA, logistic regression, deconvolution and purity on simulated data.
source("common.R")
library(clubSandwich)
d$eaa <- resid(lm(clock ~ age, d))

table <- car::Anova(lm(I(clock - age) ~ group + cbind(fib, ic), d), type = 2)
paper <- data.frame(method = "anova", variable = c("group", "fractions"), estimate = head(table$Sum / (table$Sum + tail(table$Sum, 1)), -1),
  statistic = head(table$F, -1), df = head(table$Df, -1), df2 = tail(table$Df, 1))
fit <- lm(eaa ~ group + cbind(fib, ic) + spline(age) + sex + cohort, d)
table <- car::Anova(fit, type = 2)
tests <- lapply(1:5, function(term) Wald_test(fit, constrain_zero(which(fit$assign == term)), vcovCR(fit, d$subject, "CR2"), test = "HTZ"))
store(rbind(paper, data.frame(method = "adjusted", variable = c("group", "fractions", "age", "sex", "cohort"),
  estimate = head(table$Sum / (table$Sum + tail(table$Sum, 1)), -1),
  statistic = sapply(tests, `[[`, "Fstat"), df = sapply(tests, `[[`, "df_num"), df2 = sapply(tests, `[[`, "df_denom"))), "ancova")

store(over_grid(options_grid(robust = c(FALSE, TRUE)), function(o) {
  d$w <- if (o$robust) d$weight else 1
  fit <- suppressWarnings(glm(ill ~ I(eaa / 5) + spline(age) + sex, binomial, d, weights = w, control = list(epsilon = 1e-14)))
  covariance <- if (o$robust) sandwich::vcovCL(fit, d$subject, type = "HC0", cadjust = FALSE) else vcov(fit)
  data.frame(estimate = exp(coef(fit)[2]), std_error = sqrt(covariance[2, 2]))
}), "odds_ratio")

set.seed(2)
reference <- matrix(round(rbeta(240, 0.5, 0.5), 3), 60, dimnames = list(sprintf("cg%08d", 1:60), c("A", "B", "C", "D")))
shares <- cbind(c(0.5, 0.3, 0.2, 0), c(0.1, 0.2, 0.3, 0.4), c(0.8, 0.1, 0, 0), c(0.3, 0.3, 0.3, 0.2))
mixed <- round(pmin(pmax(reference %*% shares + 0.03 * rt(240, 2), 0), 1), 3)
mixed[1:7, 2] <- NA
colnames(mixed) <- paste0("s", 1:4)
store(data.frame(site = rownames(reference), reference, mixed), "mixtures")

shares_of <- function(slopes) pmax(slopes, 0) / sum(pmax(slopes, 0))
projection <- function(x, y, equal) quadprog::solve.QP(crossprod(x), crossprod(x, y), cbind(-1, diag(4)), c(-1, rep(0, 4)), meq = equal)$solution
store(over_grid(options_grid(sample = colnames(mixed), method = c("rpc", "cp", "cp_sum_to_one", "cbs")), function(o) {
  y <- na.omit(mixed[, o$sample])
  x <- reference[names(y), ]
  found <- switch(o$method,
    rpc = shares_of(coef(MASS::rlm(y ~ x, maxit = 50))[-1]),
    cp = projection(x, y, 0),
    cp_sum_to_one = projection(x, y, 1),
    cbs = {
      options <- sapply(c(0.25, 0.5, 0.75), function(nu) with(e1071::svm(x, c(y), type = "nu-regression", kernel = "linear", nu = nu), shares_of(t(coefs) %*% SV)))
      options[, which.min(colSums((c(y) - x %*% options)^2))]
    })
  setNames(data.frame(t(found)), colnames(reference))
}), "fractions")

store(do.call(rbind, lapply(colnames(mixed), function(sample) {
  z <- na.omit(ifelse(reference[, "A"] > 0.5, mixed[, sample], 1 - mixed[, sample]))
  with(density(z), data.frame(purity = x[which.max(y)], step = x[2] - x[1]))
})), "purity")
