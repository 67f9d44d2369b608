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
purity <- per_sample(function(y, x) with(density(ifelse(x[, 1] > 0.5, y, 1 - y)), x[which.max(y)]))

mitotic_age <- function(folder) {
  betas <- read_matrix(file.path(folder, "betas.csv"))
  sites <- fread(file.path(folder, "reference.csv"))$site
  function() matrixStats::colQuantiles(betas[sites, ], probs = 0.95, na.rm = TRUE)
}
