read_matrix <- function(path) as.matrix(data.table::fread(path), rownames = 1)

some_sites <- function(folder) function() {
  wanted <- data.table::fread(file.path(folder, "sites.csv"))$site
  all <- data.table::fread(file.path(folder, "betas.csv"))
  as.matrix(all[match(wanted, all$site)], rownames = 1)[, 1]
}
all_sites <- function(folder) function() read_matrix(file.path(folder, "betas.csv"))[1:716, 1]

per_sample <- function(job) function(folder) {
  betas <- read_matrix(file.path(folder, "betas.csv"))
  reference <- read_matrix(file.path(folder, "reference.csv"))
  function() each(seq_len(ncol(betas)), function(sample) {
    y <- betas[, sample]
    if (anyNA(y)) job(y[!is.na(y)], reference[!is.na(y), ]) else job(y, reference)
  })
}
shares_of <- function(slopes) pmax(slopes, 0) / sum(pmax(slopes, 0))

robust_fractions <- per_sample(function(y, x) shares_of(coef(MASS::rlm(cbind(1, x), y, maxit = 50))[-1]))
projected_fractions <- per_sample(function(y, x) quadprog::solve.QP(crossprod(x), crossprod(x, y), cbind(-1, diag(3)), c(-1, 0, 0, 0))$solution)
support_vector_fractions <- per_sample(function(y, x) {
  options <- sapply(c(0.25, 0.5, 0.75), function(nu) with(e1071::svm(x, y, type = "nu-regression", kernel = "linear", nu = nu), shares_of(t(coefs) %*% SV)))
  options[, which.min(colSums((y - x %*% options)^2))]
})
mitotic_age <- per_sample(function(y, x) quantile(y, 0.95))
purity <- per_sample(function(y, x) with(density(ifelse(x[, 1] > 0.5, y, 1 - y)), x[which.max(y)]))

ancova <- per_clock(function(d) {
  d$s <- spline(d$age)
  d$eaa <- .lm.fit(cbind(1, d$age), d$y)$residuals
  sandwich::vcovHC(lm(eaa ~ group + s, d), "HC2")
  fit <- lm(eaa ~ group + cbind(fib, ic) + s, d)
  sandwich::vcovHC(fit, "HC2")
  squares <- car::Anova(fit)$Sum
  squares[1] / (squares[1] + squares[4])
})
slopes <- per_clock(function(d) sqrt(sandwich::vcovHC(lm(y ~ marker + spline(age), d), "HC2")[2, 2]))
odds_ratios <- per_clock(function(d) exp(5 * coef(glm(event ~ y + spline(age), binomial, d))[2]))
reliability <- per_clock(function(d) {
  icc <- function(y) {
    means <- rowsum(y, d$subject) / 2
    f <- 2 * var(means) / (sum((y - means[d$subject + 1])^2) / length(means))
    (f - 1) / (f + 1)
  }
  icc(.lm.fit(cbind(1, d$age), d$y)$residuals)
  gaps <- abs(diff(d$y)[c(TRUE, FALSE)])
  replicate(200, median(sample(gaps, replace = TRUE)))
  icc(d$y)
})
